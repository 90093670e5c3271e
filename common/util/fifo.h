/* An intrusive first-in, first-out list. Zeroes make an empty one. Its owner guards it. */
#ifndef GPUIPC_UTIL_FIFO_H
#define GPUIPC_UTIL_FIFO_H

#include <stddef.h>

typedef struct gpuipc_fifo_item {
    struct gpuipc_fifo_item *next;
} gpuipc_fifo_item_t;

typedef struct {
    gpuipc_fifo_item_t *first;
    gpuipc_fifo_item_t *last;
} gpuipc_fifo_t;

static inline void gpuipc_fifo_push(gpuipc_fifo_t *fifo, gpuipc_fifo_item_t *item)
{
    item->next = NULL;
    *(fifo->first == NULL ? &fifo->first : &fifo->last->next) = item;
    fifo->last = item;
}

/* NULL if the list is empty. */
static inline gpuipc_fifo_item_t *gpuipc_fifo_pop(gpuipc_fifo_t *fifo)
{
    gpuipc_fifo_item_t *item = fifo->first;
    if (item != NULL) {
        fifo->first = item->next;
    }
    return item;
}

static inline void *gpuipc_fifo_pop_at(gpuipc_fifo_t *fifo, size_t offset)
{
    char *item = (char *) gpuipc_fifo_pop(fifo);
    return item != NULL ? item - offset : NULL;
}

/* The object of which the first item is the `member`, or NULL. */
#define GPUIPC_FIFO_POP(fifo, type, member)                                                        \
    ((type *) gpuipc_fifo_pop_at(fifo, offsetof(type, member)))

static inline void gpuipc_fifo_append(gpuipc_fifo_t *fifo, gpuipc_fifo_t more)
{
    if (more.first != NULL) {
        *(fifo->first == NULL ? &fifo->first : &fifo->last->next) = more.first;
        fifo->last = more.last;
    }
}

/* The item must be in the list. */
static inline void gpuipc_fifo_remove(gpuipc_fifo_t *fifo, const gpuipc_fifo_item_t *item)
{
    gpuipc_fifo_item_t *before = NULL;
    gpuipc_fifo_item_t **place = &fifo->first;
    for (; *place != item; place = &before->next) {
        before = *place;
    }
    *place = item->next;
    if (fifo->last == item) {
        fifo->last = before;
    }
}

/* Empties the list and returns what it held. */
static inline gpuipc_fifo_t gpuipc_fifo_take(gpuipc_fifo_t *fifo)
{
    gpuipc_fifo_t all = *fifo;
    fifo->first = NULL;
    return all;
}

#endif
