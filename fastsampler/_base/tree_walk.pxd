ctypedef object (*Visit)(object leaf, object context)

cdef walk(node, Visit visit, context)
cdef bint collect(structure, node, list leaves) except -1
cpdef unflatten(structure, leaves)
