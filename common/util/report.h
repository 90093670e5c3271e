/*
 * How the engine speaks to the user. Its caller owns the object, fills it before the engine starts
 * and adds the host and the rank to each text. Any thread may report.
 */
#ifndef GPUIPC_UTIL_REPORT_H
#define GPUIPC_UTIL_REPORT_H

enum {
    GPUIPC_TEXT_MAX = 256
};

typedef enum {
    GPUIPC_LOG_ALWAYS = 0,
    GPUIPC_LOG_DECISION = 10,
    GPUIPC_LOG_MESSAGE = 50,
} gpuipc_log_level_t;

typedef struct {
    int verbosity;
    void (*log)(const char *text);
    /* Says that large device messages go through the host, and why. */
    void (*warn_host_staging)(const char *cause);
    /* Ends the job. */
    void (*fatal)(const char *text);
    /* What the user writes before the name of a setting. */
    const char *setting_prefix;
} gpuipc_report_t;

#define GPUIPC_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

GPUIPC_PRINTF(3)
void gpuipc_log(const gpuipc_report_t *report, gpuipc_log_level_t level, const char *format, ...);

GPUIPC_PRINTF(2)
_Noreturn void gpuipc_fatal(const gpuipc_report_t *report, const char *format, ...);

/*
 * Why the calling thread's last operation failed. The function that finds a failure sets it; one
 * further up decides whether it is worth a message. The arguments may include gpuipc_error().
 */
GPUIPC_PRINTF(1) void gpuipc_error_set(const char *format, ...);
const char *gpuipc_error(void);

/* Sets the error to `call` and the text of errno. */
void gpuipc_error_set_system(const char *call);

#endif
