#include "pmix_path.h"

#include "text.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHORT_NAME "mca_base_component_path"
#define LONG_NAME "opal_" SHORT_NAME

static bool sets(const char *file, const char *name)
{
    FILE *stream = fopen(file, "r");
    if (stream == NULL) {
        return false;
    }
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, stream) > 0) {
        found = starts_with(line + strspn(line, " \t"), name);
    }
    free(line);
    (void) fclose(stream);
    return found;
}

static bool user_sets_path(void)
{
    const char *home = getenv("HOME");
    char *file = text("%s/.openmpi/mca-params.conf", home != NULL ? home : "");
    bool found = sets(file, LONG_NAME) || getenv("OMPI_MCA_" LONG_NAME) != NULL ||
                 getenv("OMPI_MCA_" SHORT_NAME) != NULL;
    free(file);
    return found;
}

char *pmix_path_file(const openmpi_t *mpi)
{
    glob_t files;
    if (mpi->prefix == NULL || strcmp(mpi->prefix, "/usr") != 0 || openmpi_is_4(mpi) ||
        user_sets_path() ||
        glob("/usr/lib/*/pmix2/share/pmix-mca-params.conf", 0, NULL, &files) != 0) {
        return NULL;
    }
    const char *first = files.gl_pathv[0];
    char *file = sets(first, SHORT_NAME) && !sets(first, LONG_NAME) ? text("%s", first) : NULL;
    globfree(&files);
    return file;
}
