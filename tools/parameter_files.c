/*
 * Open MPI's own reader keeps no line numbers for a caller, and cannot be loaded while a value
 * stops its start. So the lines are read here, by the rules of its keyval_lex.l.
 */
#include "parameter_files.h"

#include "child.h"
#include "text.h"
#include "util/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\f\v"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-."
#define VARIABLE_PREFIX "OMPI_MCA_"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    const openmpi_t *mpi;
    const char *file;
    bool launcher_reads_it;
    int number;
    bool in_comment;
    faulty_line_t **end;
} reader_t;

static bool is_refused(const openmpi_t *mpi, const char *name)
{
    return mpi->refused_parameter != NULL && strcmp(mpi->refused_parameter, name) == 0;
}

static bool stops_jobs(const reader_t *reader, line_fault_t fault, const char *name)
{
    const openmpi_t *mpi = reader->mpi;
    if (fault == LINE_NOT_A_SETTING || fault == LINE_HAS_PREFIX) {
        return false;
    }
    if (fault == LINE_LACKS_VALUE) {
        return reader->launcher_reads_it;
    }
    return mpi->failure != NULL && (mpi->refused_parameter == NULL || is_refused(mpi, name));
}

static void add_line(reader_t *reader, line_fault_t fault, const char *name, const char *value)
{
    faulty_line_t *line = malloc(sizeof(*line));
    if (line == NULL) {
        die("malloc");
    }
    *line = (faulty_line_t){.file = text("%s", reader->file),
                            .number = reader->number,
                            .fault = fault,
                            .stops_jobs = stops_jobs(reader, fault, name),
                            .name = text("%s", name),
                            .value = text("%s", value)};
    *reader->end = line;
    reader->end = &line->next;
}

static bool is_in_environment(const char *name)
{
    char *variable = text(VARIABLE_PREFIX "%s", name);
    bool found = getenv(variable) != NULL;
    free(variable);
    return found;
}

static void check_setting(reader_t *reader, const char *name, const char *written)
{
    char *value = gpuipc_value_trim(text("%s", written));
    /* gpuipc trims its own values, and a variable of the environment comes before the file. */
    bool value_matters = !starts_with(name, "btl_gpuipc_") && !starts_with(name, "coll_gpuipc_") &&
                         !is_in_environment(name);
    const char *after_value = written + strlen(value);
    if (written[0] == '\0') {
        add_line(reader, LINE_LACKS_VALUE, name, "");
    } else if (starts_with(name, VARIABLE_PREFIX)) {
        add_line(reader, LINE_HAS_PREFIX, name + strlen(VARIABLE_PREFIX), value);
    } else if (value_matters && strchr("\"'", written[0]) != NULL && value[0] != written[0]) {
        add_line(reader, LINE_HAS_QUOTES, name, value);
    } else if (value_matters && after_value[strspn(after_value, BLANKS)] != '\0') {
        add_line(reader, strchr(after_value, '#') != NULL ? LINE_HAS_COMMENT : LINE_HAS_RETURN,
                 name, value);
    } else if (value_matters && is_refused(reader->mpi, name)) {
        add_line(reader, LINE_REFUSED, name, value);
    }
    free(value);
}

/* What is left of a line behind any comments in the style of C, which may span lines. */
static char *skip_comments(reader_t *reader, char *at)
{
    for (;;) {
        if (reader->in_comment) {
            char *end = strstr(at, "*/");
            if (end == NULL) {
                return at + strlen(at);
            }
            at = end + 2;
        }
        at += strspn(at, BLANKS);
        reader->in_comment = starts_with(at, "/*");
        if (!reader->in_comment) {
            return at;
        }
        at += 2;
    }
}

/* Of a byte order mark, and of a carriage return alone, Open MPI complains and then reads on. */
static void check_line(reader_t *reader, char *line)
{
    line += starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    const char *first_return = line + strcspn(line, "\r");
    if (first_return[strspn(first_return, "\r")] != '\0') {
        add_line(reader, LINE_NOT_A_SETTING, "", "");
        return;
    }
    char *name = skip_comments(reader, line);
    bool is_option = name[0] == '-';
    if (name[strspn(name, "\r")] == '\0' || name[0] == '#' || starts_with(name, "//") ||
        is_option) {
        return;
    }
    size_t length = strspn(name, NAME_LETTERS);
    const char *equals = name + length + strspn(name + length, BLANKS);
    if (length == 0 || *equals != '=') {
        add_line(reader, LINE_NOT_A_SETTING, "", "");
        return;
    }
    name[length] = '\0';
    check_setting(reader, name, equals + 1 + strspn(equals + 1, BLANKS));
}

/* Like Open MPI, it passes over a file that cannot be opened. */
static void check_file(reader_t *reader, const char *file)
{
    FILE *stream = fopen(file, "r");
    if (stream == NULL) {
        return;
    }
    reader->file = file;
    reader->number = 0;
    reader->in_comment = false;
    char *line = NULL;
    size_t room = 0;
    while (getline(&line, &room, stream) > 0) {
        reader->number++;
        line[strcspn(line, "\n")] = '\0';
        check_line(reader, line);
    }
    free(line);
    (void) fclose(stream);
}

static void check_file_in(reader_t *reader, const char *directory, const char *name)
{
    if (directory != NULL) {
        char *file = text("%s/%s", directory, name);
        check_file(reader, file);
        free(file);
    }
}

faulty_line_t *parameter_files_examine(const openmpi_t *mpi)
{
    faulty_line_t *lines = NULL;
    const char *chosen = getenv(VARIABLE_PREFIX "mca_base_param_files");
    /* From 5.0 on, mpirun reads the user's file for the ranks, whichever files are chosen. */
    reader_t reader = {
        .mpi = mpi, .launcher_reads_it = mpi->version != NULL && !openmpi_is_4(mpi), .end = &lines};
    if (chosen == NULL || reader.launcher_reads_it) {
        check_file_in(&reader, getenv("HOME"), ".openmpi/mca-params.conf");
    }
    reader.launcher_reads_it = false;
    if (chosen == NULL) {
        check_file_in(&reader, mpi->sysconfdir, "openmpi-mca-params.conf");
    } else if (strcmp(chosen, "none") == 0) {
        return lines;
    } else {
        char *files = text("%s", chosen);
        char *rest = files;
        for (const char *file = NULL; (file = strsep(&rest, ",")) != NULL;) {
            check_file(&reader, file);
        }
        free(files);
    }
    check_file_in(&reader, mpi->sysconfdir, "openmpi-mca-params-override.conf");
    return lines;
}

void parameter_files_free(faulty_line_t *lines)
{
    while (lines != NULL) {
        faulty_line_t *next = lines->next;
        free(lines->file);
        free(lines->name);
        free(lines->value);
        free(lines);
        lines = next;
    }
}
