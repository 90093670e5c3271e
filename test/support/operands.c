#include "operands.h"

#include "random.h"

#include <dlfcn.h>
#include <float.h>
#include <stdio.h>
#include <string.h>

#define MAX_PAIRINGS 512
/* The integer types of C alone give this many. */
#define FEWEST_PAIRINGS 180
#define LONG_REAL sizeof(long double)
#define WORD sizeof(uint32_t)

#define TYPE(symbol, kind, bytes)                                                                  \
    {                                                                                              \
        .name = #symbol, .family = FAMILY_##kind, .width = (bytes)                                 \
    }

/* Found by symbol, since the tests also run in Open MPIs that have more types than their header. */
static element_t elements[] = {
    TYPE(signed_char, SIGNED, 1),
    TYPE(short, SIGNED, 2),
    TYPE(int, SIGNED, 4),
    TYPE(long, SIGNED, 8),
    TYPE(long_long_int, SIGNED, 8),
    TYPE(int8_t, SIGNED, 1),
    TYPE(int16_t, SIGNED, 2),
    TYPE(int32_t, SIGNED, 4),
    TYPE(int64_t, SIGNED, 8),
    TYPE(unsigned_char, UNSIGNED, 1),
    TYPE(unsigned_short, UNSIGNED, 2),
    TYPE(unsigned, UNSIGNED, 4),
    TYPE(unsigned_long, UNSIGNED, 8),
    TYPE(unsigned_long_long, UNSIGNED, 8),
    TYPE(uint8_t, UNSIGNED, 1),
    TYPE(uint16_t, UNSIGNED, 2),
    TYPE(uint32_t, UNSIGNED, 4),
    TYPE(uint64_t, UNSIGNED, 8),
    TYPE(aint, ADDRESS, 8),
    TYPE(offset, ADDRESS, 8),
    TYPE(count, ADDRESS, 8),
    TYPE(short_float, REAL, 2),
    TYPE(float, REAL, 4),
    TYPE(double, REAL, 8),
    TYPE(long_double, REAL, LONG_REAL),
    TYPE(c_short_float_complex, COMPLEX, 2),
    TYPE(c_float_complex, COMPLEX, 4),
    TYPE(c_double_complex, COMPLEX, 8),
    TYPE(c_long_double_complex, COMPLEX, LONG_REAL),
    TYPE(cxx_cplex, COMPLEX, 4),
    TYPE(cxx_dblcplex, COMPLEX, 8),
    TYPE(c_bool, LOGICAL, 1),
    TYPE(cxx_bool, LOGICAL, 1),
    TYPE(byte, BYTE, 1),
    TYPE(short_int, INTEGER_AND_INDEX, 2),
    TYPE(2int, INTEGER_AND_INDEX, 4),
    TYPE(long_int, INTEGER_AND_INDEX, 8),
    TYPE(float_int, REAL_AND_INDEX, 4),
    TYPE(double_int, REAL_AND_INDEX, 8),
    TYPE(longdbl_int, REAL_AND_INDEX, LONG_REAL),
    /* Fortran's */
    TYPE(integer, SIGNED, 4),
    TYPE(integer1, SIGNED, 1),
    TYPE(integer2, SIGNED, 2),
    TYPE(integer4, SIGNED, 4),
    TYPE(integer8, SIGNED, 8),
    TYPE(real, REAL, 4),
    TYPE(real4, REAL, 4),
    TYPE(real8, REAL, 8),
    TYPE(dblprec, REAL, 8),
    TYPE(cplex, COMPLEX, 4),
    TYPE(dblcplex, COMPLEX, 8),
    TYPE(complex8, COMPLEX, 4),
    TYPE(complex16, COMPLEX, 8),
    TYPE(logical, LOGICAL, 4),
    TYPE(logical1, LOGICAL, 1),
    TYPE(logical2, LOGICAL, 2),
    TYPE(logical4, LOGICAL, 4),
    TYPE(logical8, LOGICAL, 8),
    TYPE(2integer, INTEGER_AND_INDEX, 4),
    TYPE(2real, TWO_REALS, 4),
    TYPE(2dblprec, TWO_REALS, 8),
};

static struct {
    element_t element;
    MPI_Aint words[2];
    MPI_Aint extent;
} derived[] = {
    {TYPE(dense, DERIVED, WORD), {0, 4}, 8},     {TYPE(shifted, DERIVED, WORD), {8, 12}, 8},
    {TYPE(spaced, DERIVED, WORD), {0, 8}, 16},   {TYPE(gapped, DERIVED, WORD), {8, 20}, 24},
    {TYPE(below, DERIVED, WORD), {-12, -4}, 16},
};

#define OF(family) (1U << FAMILY_##family)
#define INTEGERS (OF(SIGNED) | OF(UNSIGNED) | OF(ADDRESS))
#define TRUTHS (OF(SIGNED) | OF(UNSIGNED) | OF(LOGICAL))
#define PAIRS (OF(INTEGER_AND_INDEX) | OF(REAL_AND_INDEX) | OF(TWO_REALS))

static const struct {
    const char *name;
    MPI_Op op;
    unsigned families;
} ops[] = {
    {"sum", MPI_SUM, INTEGERS | OF(REAL) | OF(COMPLEX)},
    {"prod", MPI_PROD, INTEGERS | OF(REAL) | OF(COMPLEX)},
    {"min", MPI_MIN, INTEGERS | OF(REAL)},
    {"max", MPI_MAX, INTEGERS | OF(REAL)},
    {"land", MPI_LAND, TRUTHS},
    {"lor", MPI_LOR, TRUTHS},
    {"lxor", MPI_LXOR, TRUTHS},
    {"band", MPI_BAND, INTEGERS | OF(BYTE)},
    {"bor", MPI_BOR, INTEGERS | OF(BYTE)},
    {"bxor", MPI_BXOR, INTEGERS | OF(BYTE)},
    {"minloc", MPI_MINLOC, PAIRS},
    {"maxloc", MPI_MAXLOC, PAIRS},
};

/* Those with predefined ops come first. */
static pairing_t pairings[MAX_PAIRINGS];
static size_t pairing_total;
static size_t predefined_total;

/* Two words are the map x -> a * x + b. */
static void combine(const char *in, char *in_out, int count, MPI_Datatype type, bool composes)
{
    MPI_Aint ignored = 0;
    MPI_Aint extent = 0;
    MPI_Aint first = 0;
    MPI_Aint span = 0;
    MPI_Type_get_extent(type, &ignored, &extent);
    MPI_Type_get_true_extent(type, &first, &span);
    MPI_Aint second = first + span - (MPI_Aint) WORD;
    for (int i = 0; i < count; i++, in += extent, in_out += extent) {
        uint32_t left[2];
        uint32_t right[2];
        memcpy(&left[0], in + first, WORD);
        memcpy(&left[1], in + second, WORD);
        memcpy(&right[0], in_out + first, WORD);
        memcpy(&right[1], in_out + second, WORD);
        uint32_t a = composes ? left[0] * right[0] : left[0] + right[0];
        uint32_t b = (composes ? left[0] : 1) * right[1] + left[1];
        memcpy(in_out + first, &a, WORD);
        memcpy(in_out + second, &b, WORD);
    }
}

static void add(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    combine(in, in_out, *count, *type, false);
}

static void compose(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    combine(in, in_out, *count, *type, true);
}

static void add_pairing(element_t *element, const char *op_name, MPI_Op op)
{
    int size = 0;
    MPI_Aint ignored = 0;
    MPI_Aint extent = 0;
    MPI_Type_size(element->handle, &size);
    MPI_Type_get_extent(element->handle, &ignored, &extent);
    element->size = (size_t) size;
    element->extent = (size_t) extent;
    CHECK(pairing_total < MAX_PAIRINGS);
    pairings[pairing_total++] = (pairing_t){element, op_name, op};
}

static void add_predefined(element_t *element)
{
    char symbol[64];
    snprintf(symbol, sizeof symbol, "ompi_mpi_%s", element->name);
    element->handle = dlsym(RTLD_DEFAULT, symbol);
    for (size_t i = 0; element->handle != NULL && i < COUNT_OF(ops); i++) {
        char in = 0;
        char out = 0;
        if ((ops[i].families & (1U << element->family)) != 0 &&
            MPI_Reduce(&in, &out, 0, element->handle, ops[i].op, 0, MPI_COMM_SELF) == MPI_SUCCESS) {
            add_pairing(element, ops[i].name, ops[i].op);
        }
    }
}

void operands_open(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (size_t i = 0; i < COUNT_OF(elements); i++) {
        add_predefined(&elements[i]);
    }
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    predefined_total = pairing_total;
    CHECK_AT_LEAST(predefined_total, FEWEST_PAIRINGS);

    MPI_Op adding = MPI_OP_NULL;
    MPI_Op composing = MPI_OP_NULL;
    MPI_Op_create(add, true, &adding);
    MPI_Op_create(compose, false, &composing);
    for (size_t i = 0; i < COUNT_OF(derived); i++) {
        element_t *element = &derived[i].element;
        MPI_Datatype words = MPI_DATATYPE_NULL;
        MPI_Type_create_hindexed_block(2, 1, derived[i].words, MPI_UINT32_T, &words);
        MPI_Type_create_resized(words, derived[i].words[0], derived[i].extent, &element->handle);
        MPI_Type_commit(&element->handle);
        MPI_Type_free(&words);
        /* With an op that commutes, Open MPI overruns its own buffers by the lower bound. */
        if (derived[i].words[0] == 0) {
            add_pairing(element, "add", adding);
        }
        add_pairing(element, "compose", composing);
    }
}

size_t pairing_count(bool predefined)
{
    return predefined ? predefined_total : pairing_total - predefined_total;
}

pairing_t pairing_at(bool predefined, size_t index)
{
    return pairings[(predefined ? 0 : predefined_total) + index];
}

pairing_t pairing_named(const char *op, const char *element)
{
    for (size_t i = 0; i < pairing_total; i++) {
        if (strcmp(pairings[i].op_name, op) == 0 &&
            strcmp(pairings[i].element->name, element) == 0) {
            return pairings[i];
        }
    }
    FAIL("there is no %s of %s", op, element);
}

bool pairing_suits_gpu(pairing_t pairing)
{
    const element_t *element = pairing.element;
    return element->family != FAMILY_DERIVED && element->width <= sizeof(double) &&
           !(element->family == FAMILY_COMPLEX && element->width < sizeof(float));
}

/* Both vendors' hosts are little-endian. */
static void write_integer(char *at, size_t width, int64_t value)
{
    memcpy(at, &value, width);
}

/* The value must have at most 11 bits. */
static void write_real(char *at, size_t width, int64_t value)
{
    float single = (float) value;
    double twice = (double) value;
    long double longer = (long double) value;
    if (width == sizeof(uint16_t)) {
        uint32_t bits = 0;
        memcpy(&bits, &single, sizeof bits);
        uint32_t magnitude = value == 0 ? 0 : ((bits & 0x7fffffffU) >> 13) - ((127U - 15U) << 10);
        write_integer(at, width, (bits >> 31 << 15) | magnitude);
    } else if (width == sizeof single) {
        memcpy(at, &single, width);
    } else if (width == sizeof twice) {
        memcpy(at, &twice, width);
    } else {
        memcpy(at, &longer, width);
    }
}

static int64_t between(uint64_t *random, int64_t least, int64_t most)
{
    return least + (int64_t) random_below(random, (size_t) (most - least + 1));
}

static int64_t any_bits(uint64_t *random)
{
    uint64_t high = random_below(random, (size_t) 1 << 32);
    return (int64_t) (high << 32 | random_below(random, (size_t) 1 << 32));
}

/* Mostly true for "and", and mostly false for "or", so that both results occur among many ranks. */
static bool draw_truth(MPI_Op op, uint64_t *random)
{
    return random_below(random, 8) < (op == MPI_LAND ? 7U : op == MPI_LOR ? 1U : 4U);
}

/* `leads` holds for two ranks at most, whose factors alone may exceed 1. */
static int64_t draw_integer(pairing_t pairing, bool leads, uint64_t *random)
{
    const element_t *element = pairing.element;
    bool has_sign = element->family == FAMILY_SIGNED;
    int spare_bits = 64 - 8 * (int) element->width;
    MPI_Op op = pairing.op;
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR) {
        uint64_t one_bit = (uint64_t) 1 << random_below(random, 8 * element->width);
        return !draw_truth(op, random)             ? 0
               : element->family == FAMILY_LOGICAL ? 1
                                                   : (int64_t) one_bit;
    }
    if (op == MPI_PROD) {
        int64_t most = leads ? (int64_t) 1 << (4 * element->width - 1) : 1;
        return between(random, 1, most) * (has_sign && random_below(random, 2) == 0 ? -1 : 1);
    }
    int64_t bits = any_bits(random);
    if (op == MPI_SUM) {
        return has_sign ? bits >> (spare_bits + 3)
                        : (int64_t) ((uint64_t) bits >> (spare_bits + 3));
    }
    if (op == MPI_BAND || op == MPI_BOR) {
        int64_t few = bits & any_bits(random);
        return op == MPI_BAND ? ~few : few;
    }
    /* Open MPI's own ops have the sign wrong for some types of addresses, and in 4.1 for one more.
     */
    bool has_wrong_sign = element->family == FAMILY_ADDRESS ||
                          (OMPI_MAJOR_VERSION == 4 && element->handle == MPI_UNSIGNED_LONG);
    return has_wrong_sign ? bits & INT64_MAX : bits;
}

static void write_element(pairing_t pairing, char *at, bool leads, uint64_t *random)
{
    size_t width = pairing.element->width;
    char *second = at + (pairing.element->family == FAMILY_COMPLEX || width > WORD ? width : WORD);
    bool multiplies = pairing.op == MPI_PROD;
    int64_t most = !multiplies ? 200 : leads ? 20 : 1;
    int64_t real = between(random, 1, most) * (random_below(random, 2) == 0 ? -1 : 1);
    /* Few values, so that the index must often decide. */
    int64_t tied = between(random, -2, 2);
    switch (pairing.element->family) {
    case FAMILY_REAL:
        write_real(at, width, real);
        break;
    case FAMILY_COMPLEX:
        write_real(at, width, real);
        write_real(second, width, multiplies && !leads ? 0 : between(random, -most, most));
        break;
    case FAMILY_INTEGER_AND_INDEX:
        write_integer(at, width, tied * ((int64_t) 1 << (8 * width - 3)));
        write_integer(second, WORD, between(random, -1000, 1000));
        break;
    case FAMILY_REAL_AND_INDEX:
        write_real(at, width, tied);
        write_integer(second, WORD, between(random, -1000, 1000));
        break;
    case FAMILY_TWO_REALS:
        write_real(at, width, tied);
        write_real(second, width, between(random, -1000, 1000));
        break;
    default:
        write_integer(at, width, draw_integer(pairing, leads, random));
    }
}

void operands_write(pairing_t pairing, char *data, size_t count, int rank, uint64_t seed)
{
    /* Any bits will do for the users' ops. */
    if (pairing.element->family == FAMILY_DERIVED) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        bool leads = i % 8 == (size_t) rank || i / 8 % 8 == (size_t) rank;
        write_element(pairing, data + i * pairing.element->extent, leads, &seed);
    }
}

static void normalize_real(char *at, size_t width)
{
    static const char zeroes[LONG_REAL];
    size_t used = width == LONG_REAL && LDBL_MANT_DIG == 64 ? 10 : width;
    memset(at + used, 0, width - used);
    if (memcmp(at, zeroes, used - 1) == 0 && (unsigned char) at[used - 1] == 0x80) {
        at[used - 1] = 0;
    }
}

void operands_normalize(const element_t *element, char *data, size_t count)
{
    family_t family = element->family;
    size_t width = element->width;
    bool has_index = family == FAMILY_INTEGER_AND_INDEX || family == FAMILY_REAL_AND_INDEX;
    size_t index_at = width > WORD ? width : WORD;
    for (size_t i = 0; i < count; i++, data += element->extent) {
        if (family == FAMILY_REAL || family == FAMILY_COMPLEX || family == FAMILY_REAL_AND_INDEX) {
            normalize_real(data, width);
        }
        if (family == FAMILY_COMPLEX) {
            normalize_real(data + width, width);
        }
        if (has_index) {
            memset(data + width, 0, index_at - width);
        }
        if (has_index && i + 1 < count) {
            memset(data + index_at + WORD, 0, element->extent - index_at - WORD);
        }
    }
}
