/* Compiled once per instruction set. The build names the resulting table with KERNEL_TABLE. */
#include "columns.h"
#include "pack.h"
#include "products.h"
#include "softmax.h"
#include "table.h"

const Kernels KERNEL_TABLE = {
    .pack = pack,
    .add_dots = add_dots,
    .add_combinations = add_combinations,
    .add_gram = add_gram,
    .add_column_sums = add_column_sums,
    .add_scaled = add_scaled,
    .softmax = softmax,
};
