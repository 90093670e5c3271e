/*
 * An intrusive list from which any item can be removed at once. It owns no items and has no lock:
 * its owner guards it. Zeroes make an empty one.
 */
#ifndef GPUIPC_UTIL_LIST_H
#define GPUIPC_UTIL_LIST_H

#include <stddef.h>

typedef struct gpuipc_list_item {
    struct gpuipc_list_item *previous;
    struct gpuipc_list_item *next;
    /* The list that it is in, or NULL. */
    struct gpuipc_list *list;
} gpuipc_list_item_t;

typedef struct gpuipc_list {
    gpuipc_list_item_t *first;
    gpuipc_list_item_t *last;
    size_t count;
} gpuipc_list_t;

/* Does nothing to an item that is in no list. */
static inline void gpuipc_list_remove(gpuipc_list_item_t *item)
{
    gpuipc_list_t *list = item->list;
    if (list != NULL) {
        *(item->previous != NULL ? &item->previous->next : &list->first) = item->next;
        *(item->next != NULL ? &item->next->previous : &list->last) = item->previous;
        list->count--;
        item->list = NULL;
    }
}

/* The item leaves the list that it was in, which may be this one. */
static inline void gpuipc_list_move_to_end(gpuipc_list_t *list, gpuipc_list_item_t *item)
{
    gpuipc_list_remove(item);
    *item = (gpuipc_list_item_t){.previous = list->last, .list = list};
    *(list->last != NULL ? &list->last->next : &list->first) = item;
    list->last = item;
    list->count++;
}

#endif
