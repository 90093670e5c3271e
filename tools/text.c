#include "text.h"

#include "child.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *text(const char *format, ...)
{
    char *result = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&result, format, arguments);
    va_end(arguments);
    if (length < 0) {
        die("vasprintf");
    }
    return result;
}

char *copy_of(const char *original, size_t length)
{
    char *copy = strndup(original, length);
    if (copy == NULL) {
        die("strndup");
    }
    return copy;
}

bool starts_with(const char *whole, const char *start)
{
    return strncmp(whole, start, strlen(start)) == 0;
}
