from libc.stdint cimport int32_t, uint8_t

ctypedef fused node_t:
    uint8_t
    int32_t
