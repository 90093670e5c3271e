/* Which of our kernel's ops and types stand for Open MPI's. */
#include "coll_gpuipc.h"

typedef enum {
    SIGNED,
    UNSIGNED,
    FLOATING,
    COMPLEX,
    /* A value with an int, or with an index of the value's own type. */
    SIGNED_INT,
    FLOATING_INT,
    TWO_FLOATING,
} family_t;

/* By handle, since ids differ within a series, and weakly, since not every build has each. */
/* clang-format off */
#define TYPES(X) \
    X(float, FLOATING) X(double, FLOATING) X(int, SIGNED) X(long, SIGNED) X(int64_t, SIGNED) \
    X(int32_t, SIGNED) X(long_long_int, SIGNED) X(short_float, FLOATING) X(real, FLOATING) \
    X(dblprec, FLOATING) X(real2, FLOATING) X(real4, FLOATING) X(real8, FLOATING) \
    X(integer, SIGNED) X(integer1, SIGNED) X(integer2, SIGNED) X(integer4, SIGNED) \
    X(integer8, SIGNED) X(char, SIGNED) X(signed_char, SIGNED) X(short, SIGNED) X(int8_t, SIGNED) \
    X(int16_t, SIGNED) X(aint, SIGNED) X(offset, SIGNED) X(count, SIGNED) \
    X(unsigned_char, UNSIGNED) X(unsigned_short, UNSIGNED) X(unsigned, UNSIGNED) \
    X(unsigned_long, UNSIGNED) X(unsigned_long_long, UNSIGNED) X(uint8_t, UNSIGNED) \
    X(uint16_t, UNSIGNED) X(uint32_t, UNSIGNED) X(uint64_t, UNSIGNED) X(byte, UNSIGNED) \
    X(c_bool, UNSIGNED) X(cxx_bool, UNSIGNED) X(logical, SIGNED) X(logical1, SIGNED) \
    X(logical2, SIGNED) X(logical4, SIGNED) X(logical8, SIGNED) X(c_complex, COMPLEX) \
    X(c_float_complex, COMPLEX) X(c_double_complex, COMPLEX) X(cxx_cplex, COMPLEX) \
    X(cxx_dblcplex, COMPLEX) X(cplex, COMPLEX) X(dblcplex, COMPLEX) X(complex8, COMPLEX) \
    X(complex16, COMPLEX) X(short_int, SIGNED_INT) X(2int, SIGNED_INT) X(long_int, SIGNED_INT) \
    X(2integer, SIGNED_INT) X(float_int, FLOATING_INT) X(double_int, FLOATING_INT) \
    X(2real, TWO_FLOATING) X(2dblprec, TWO_FLOATING)
/* clang-format on */

#define DECLARE(name, family)                                                                      \
    extern const char handle_##name __asm__("ompi_mpi_" #name)                                     \
        __attribute__((weak, visibility("default")));
TYPES(DECLARE)

static bool find_type(const ompi_datatype_t *type, uint32_t *found)
{
#define ROW(name, family) {&handle_##name, family},
    static const struct {
        const void *handle;
        family_t family;
    } handles[] = {TYPES(ROW)};
    /* The size leaves padding out. */
    static const struct {
        family_t family;
        uint32_t size;
    } kernel_types[] = {[GPUIPC_TYPE_INT8] = {SIGNED, 1},
                        [GPUIPC_TYPE_INT16] = {SIGNED, 2},
                        [GPUIPC_TYPE_INT32] = {SIGNED, 4},
                        [GPUIPC_TYPE_INT64] = {SIGNED, 8},
                        [GPUIPC_TYPE_UINT8] = {UNSIGNED, 1},
                        [GPUIPC_TYPE_UINT16] = {UNSIGNED, 2},
                        [GPUIPC_TYPE_UINT32] = {UNSIGNED, 4},
                        [GPUIPC_TYPE_UINT64] = {UNSIGNED, 8},
                        [GPUIPC_TYPE_HALF] = {FLOATING, 2},
                        [GPUIPC_TYPE_FLOAT] = {FLOATING, 4},
                        [GPUIPC_TYPE_DOUBLE] = {FLOATING, 8},
                        [GPUIPC_TYPE_FLOAT_COMPLEX] = {COMPLEX, 8},
                        [GPUIPC_TYPE_DOUBLE_COMPLEX] = {COMPLEX, 16},
                        [GPUIPC_TYPE_INT16_INT32] = {SIGNED_INT, 6},
                        [GPUIPC_TYPE_INT32_INT32] = {SIGNED_INT, 8},
                        [GPUIPC_TYPE_INT64_INT32] = {SIGNED_INT, 12},
                        [GPUIPC_TYPE_FLOAT_INT32] = {FLOATING_INT, 8},
                        [GPUIPC_TYPE_DOUBLE_INT32] = {FLOATING_INT, 12},
                        [GPUIPC_TYPE_FLOAT_FLOAT] = {TWO_FLOATING, 8},
                        [GPUIPC_TYPE_DOUBLE_DOUBLE] = {TWO_FLOATING, 16}};
    for (size_t i = 0; i < sizeof(handles) / sizeof(*handles); i++) {
        for (*found = 0; handles[i].handle == (const void *) type &&
                         *found < sizeof(kernel_types) / sizeof(*kernel_types);
             (*found)++) {
            if (kernel_types[*found].family == handles[i].family &&
                kernel_types[*found].size == type->super.size) {
                return true;
            }
        }
    }
    return false;
}

bool mca_coll_gpuipc_find_action(ompi_op_t *op, const ompi_datatype_t *type,
                                 gpuipc_action_t *action)
{
    static const enum ompi_op_type ops[] = {
        [GPUIPC_OP_SUM] = OMPI_OP_SUM,       [GPUIPC_OP_PROD] = OMPI_OP_PROD,
        [GPUIPC_OP_MIN] = OMPI_OP_MIN,       [GPUIPC_OP_MAX] = OMPI_OP_MAX,
        [GPUIPC_OP_LAND] = OMPI_OP_LAND,     [GPUIPC_OP_LOR] = OMPI_OP_LOR,
        [GPUIPC_OP_LXOR] = OMPI_OP_LXOR,     [GPUIPC_OP_BAND] = OMPI_OP_BAND,
        [GPUIPC_OP_BOR] = OMPI_OP_BOR,       [GPUIPC_OP_BXOR] = OMPI_OP_BXOR,
        [GPUIPC_OP_MINLOC] = OMPI_OP_MINLOC, [GPUIPC_OP_MAXLOC] = OMPI_OP_MAXLOC};
    *action = (gpuipc_action_t){.reduces = true, .form = GPUIPC_REDUCE_ALL};
    for (; ompi_op_is_intrinsic(op) && action->op < sizeof(ops) / sizeof(*ops); action->op++) {
        if (ops[action->op] == op->op_type) {
            return find_type(type, &action->type) &&
                   gpuipc_kernel_reduces(action->op, action->type);
        }
    }
    return false;
}
