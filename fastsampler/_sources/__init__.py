"""Where rows come from: arrays, stores and items, and the selections and splits of them."""
