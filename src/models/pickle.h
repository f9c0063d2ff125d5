/* Python's pickle format, read as inert data. Nothing is imported or called: a global is only its name, and a
 * call is only a record of what would have been called with which arguments. */
#ifndef PEL_MODELS_PICKLE_H
#define PEL_MODELS_PICKLE_H

#include "base/run.h"

enum { PEL_MAX_PICKLE_STEPS = 4 * 1000 * 1000 }; /* A tensor takes about 35. */

typedef enum pel_object_kind {
    PEL_OBJECT_OTHER, /* None, a float, a huge integer: nothing that a tensor needs. */
    PEL_OBJECT_INTEGER,
    PEL_OBJECT_TEXT,
    PEL_OBJECT_GLOBAL,     /* `text` is "module.name". */
    PEL_OBJECT_SEQUENCE,   /* A tuple, list or set. */
    PEL_OBJECT_DICT,       /* Keys and values alternate in `items`. */
    PEL_OBJECT_CALL,       /* items: the callable and its arguments. */
    PEL_OBJECT_PERSISTENT, /* items: the id of something stored outside the pickle. */
} pel_object_kind;

/* Objects may be shared, and may contain themselves. */
typedef struct pel_object {
    pel_object_kind kind;
    uint32_t count, capacity;
    union {
        int64_t integer;
        const char *text;
        struct pel_object **items;
    };
} pel_object;

/* Reads the pickle at bytes[*offset] and moves the offset past it. Objects are the run's scratch memory.
 * Returns NULL on failure, which it records in the run. */
const pel_object *pel_unpickle(const uint8_t *bytes, size_t size, size_t *offset, pel_run *run);

/* Item i of a container of this kind. Anything else gives an object of the kind OTHER, so look-ups
 * can chain. */
const pel_object *pel_object_item(const pel_object *container, pel_object_kind kind, size_t i);

/* Whether it is text or a global that reads so. */
bool pel_object_reads(const pel_object *object, const char *text);

#endif
