#include "models/pickle.h"

#include "base/memory.h"
#include "models/formats.h"

#include <string.h>

enum { CHUNK_BYTES = 1 << 16, MAX_BYTES = 256 << 20 };

/* Those of protocols 2 to 5 that Python writes for a checkpoint, under pickletools' names. */
/* clang-format off */
enum opcode {
    MARK = '(', EMPTY_TUPLE = ')', STOP = '.', BINBYTES = 'B', SHORT_BINBYTES = 'C', BINFLOAT = 'G', BININT = 'J',
    BININT1 = 'K', BININT2 = 'M', NONE = 'N', BINPERSID = 'Q', REDUCE = 'R', BINSTRING = 'T', SHORT_BINSTRING = 'U',
    BINUNICODE = 'X', EMPTY_LIST = ']', APPEND = 'a', BUILD = 'b', GLOBAL = 'c', APPENDS = 'e', BINGET = 'h',
    LONG_BINGET = 'j', BINPUT = 'q', LONG_BINPUT = 'r', SETITEM = 's', TUPLE = 't', SETITEMS = 'u', EMPTY_DICT = '}',
    PROTO = 0x80, NEWOBJ = 0x81, TUPLE1 = 0x85, TUPLE2 = 0x86, TUPLE3 = 0x87, NEWTRUE = 0x88, NEWFALSE = 0x89,
    LONG1 = 0x8a, SHORT_BINUNICODE = 0x8c, BINUNICODE8 = 0x8d, EMPTY_SET = 0x8f, ADDITEMS = 0x90, FROZENSET = 0x91,
    STACK_GLOBAL = 0x93, MEMOIZE = 0x94, FRAME = 0x95, BYTEARRAY8 = 0x96,
};

/* The size of the unsigned number that follows an opcode. */
static const uint8_t OPERAND_BYTES[256] = {
    [PROTO] = 1, [BININT1] = 1, [LONG1] = 1, [BINGET] = 1, [BINPUT] = 1, [SHORT_BINBYTES] = 1, [SHORT_BINSTRING] = 1,
    [SHORT_BINUNICODE] = 1, [BININT2] = 2, [BININT] = 4, [LONG_BINGET] = 4, [LONG_BINPUT] = 4, [BINBYTES] = 4,
    [BINSTRING] = 4, [BINUNICODE] = 4, [BINFLOAT] = 8, [BINUNICODE8] = 8, [FRAME] = 8, [BYTEARRAY8] = 8,
};
/* clang-format on */

/* Stands for everything of no interest, and for any object after a failure. Nothing writes to it. */
static pel_object other;

typedef struct machine {
    pel_run *run;
    const uint8_t *bytes;
    size_t size, at;
    pel_object stack, memo; /* A mark is a NULL on the stack. */
    char *chunk;
    size_t chunk_left, allocated;
} machine;

static pel_object *damaged(machine *m, const char *fault)
{
    pel_run_fail(m->run, PEL_ERR_FORMAT, "the pickle %s at byte %zu", fault, m->at);
    return &other;
}

static void *allocate(machine *m, size_t bytes)
{
    bytes = pel_round_up(bytes, sizeof(void *));
    if ((m->allocated += bytes) > MAX_BYTES)
        pel_run_fail(m->run, PEL_ERR_LIMIT, "the pickle's objects take over %d MB", MAX_BYTES >> 20);
    if (bytes > CHUNK_BYTES / 4)
        return pel_run_alloc(m->run, bytes, 1);
    if (bytes > m->chunk_left)
        m->chunk = pel_run_alloc(m->run, m->chunk_left = CHUNK_BYTES, 1);
    return pel_run_ok(m->run) ? m->chunk + (m->chunk_left -= bytes) : NULL;
}

static pel_object *make(machine *m, pel_object object)
{
    pel_object *copy = allocate(m, sizeof object);
    return copy ? memcpy(copy, &object, sizeof object) : &other;
}

static void append(machine *m, pel_object *list, pel_object *item)
{
    if (list->kind < PEL_OBJECT_SEQUENCE)
        return;
    if (list->count == list->capacity) {
        const uint32_t capacity = list->capacity ? 2 * list->capacity : 2;
        pel_object **items = allocate(m, capacity * sizeof(pel_object *));
        if (!items)
            return;
        if (list->count)
            memcpy(items, list->items, list->count * sizeof(pel_object *));
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = item;
}

static void push(machine *m, pel_object *object)
{
    append(m, &m->stack, object);
}

/* The object that lies under the top `depth` entries. */
static pel_object *peek(machine *m, size_t depth)
{
    pel_object *object = depth < m->stack.count ? m->stack.items[m->stack.count - 1 - depth] : NULL;
    return object ? object : damaged(m, "uses a value that it never made");
}

static pel_object *pop(machine *m)
{
    pel_object *object = peek(m, 0);
    m->stack.count -= m->stack.count > 0;
    return object;
}

/* Moves the top `count` objects into a container, and returns that. */
static pel_object *move_into(machine *m, pel_object *container, size_t count)
{
    for (size_t depth = count; depth-- > 0;)
        append(m, container, peek(m, depth));
    m->stack.count -= (uint32_t)pel_min(count, m->stack.count);
    return container;
}

static void pack(machine *m, pel_object_kind kind, size_t count)
{
    push(m, move_into(m, make(m, (pel_object){.kind = kind}), count));
}

/* Removes the last mark, and returns the number of objects that were above it. */
static size_t unmark(machine *m)
{
    size_t above = m->stack.count;
    while (above && m->stack.items[above - 1])
        above--;
    if (!above)
        return damaged(m, "looks for a mark that it never made")->count;
    const size_t count = m->stack.count-- - above;
    memmove(m->stack.items + above - 1, m->stack.items + above, count * sizeof(pel_object *));
    return count;
}

/* Adds to the container under the top `count` objects. Instances of unknown classes stay empty. */
static void extend(machine *m, pel_object_kind kind, size_t count)
{
    pel_object *container = peek(m, count);
    move_into(m, container->kind == kind ? container : &other, count);
}

static const uint8_t *take(machine *m, uint64_t count)
{
    if (count > m->size - m->at) {
        damaged(m, "is truncated");
        return NULL;
    }
    m->at += count;
    return m->bytes + m->at - count;
}

static uint64_t take_number(machine *m, size_t bytes)
{
    const uint8_t *from = take(m, bytes);
    return from ? pel_little_endian(from, bytes) : 0;
}

/* Text too long to be part of a tensor's name is only kept far enough to tell that it is. */
static pel_object *take_text(machine *m, uint64_t length)
{
    const uint8_t *from = take(m, length);
    length = pel_min(length, PEL_MAX_NAME);
    char *text = allocate(m, length + 1);
    return from && text ? make(m, (pel_object){PEL_OBJECT_TEXT, .text = memcpy(text, from, length)}) : &other;
}

static pel_object *take_line(machine *m)
{
    const uint8_t *start = m->bytes + m->at, *end = memchr(start, '\n', m->size - m->at);
    pel_object *line = take_text(m, end ? (uint64_t)(end - start) : UINT64_MAX);
    take(m, 1);
    return line;
}

static pel_object *integer(machine *m, int64_t value)
{
    return make(m, (pel_object){PEL_OBJECT_INTEGER, .integer = value});
}

/* In two's complement. Sizes are never negative, so a long one that is, or is huge, is of no interest. */
static pel_object *take_long(machine *m, size_t bytes)
{
    const uint8_t *from = take(m, bytes);
    return from && bytes <= 8 && (!bytes || from[bytes - 1] < 0x80)
               ? integer(m, (int64_t)pel_little_endian(from, bytes))
               : &other;
}

static pel_object *global(machine *m, const pel_object *module, const pel_object *name)
{
    if (module->kind != PEL_OBJECT_TEXT || name->kind != PEL_OBJECT_TEXT)
        return damaged(m, "has a global without a name");
    char *text = allocate(m, strlen(module->text) + strlen(name->text) + 2);
    if (!text)
        return &other;
    stpcpy(stpcpy(stpcpy(text, module->text), "."), name->text);
    return make(m, (pel_object){PEL_OBJECT_GLOBAL, .text = text});
}

/* An OrderedDict must be a real dict, since items are added to it later. Python 2 passed them as a list of
 * pairs. */
static void call(machine *m)
{
    if (!pel_object_reads(peek(m, 1), "collections.OrderedDict")) {
        pack(m, PEL_OBJECT_CALL, 2);
        return;
    }
    const pel_object *pairs = pel_object_item(pop(m), PEL_OBJECT_SEQUENCE, 0);
    pel_object *dict = make(m, (pel_object){.kind = PEL_OBJECT_DICT});
    for (size_t i = 0; i < 2 * (size_t)pairs->count && pel_run_ok(m->run); i++)
        append(m, dict,
               (pel_object *)pel_object_item(pel_object_item(pairs, PEL_OBJECT_SEQUENCE, i / 2),
                                             PEL_OBJECT_SEQUENCE, i % 2));
    pop(m);
    push(m, dict);
}

static void remember(machine *m, uint64_t index)
{
    if (index > m->at) /* Python counts them up from 0 or 1. */
        damaged(m, "has a memo index out of range");
    while (pel_run_ok(m->run) && m->memo.count <= index)
        append(m, &m->memo, NULL);
    if (pel_run_ok(m->run))
        m->memo.items[index] = peek(m, 0);
}

static pel_object *recall(machine *m, uint64_t index)
{
    return index < m->memo.count && m->memo.items[index] ? m->memo.items[index]
                                                         : damaged(m, "recalls a value that it never stored");
}

/* The object that an opcode makes out of its own bytes, or NULL if it is not that kind of opcode. */
static pel_object *literal(machine *m, enum opcode opcode, uint64_t operand)
{
    switch (opcode) {
    case NONE:
    case NEWTRUE:
    case NEWFALSE:
    case BINFLOAT:
        return &other;
    case BININT:
    case BININT1:
    case BININT2:
        return integer(m, (int32_t)operand);
    case LONG1:
        return take_long(m, operand);
    case BINBYTES:
    case SHORT_BINBYTES:
    case BYTEARRAY8:
    case BINSTRING:
    case SHORT_BINSTRING:
    case BINUNICODE:
    case SHORT_BINUNICODE:
    case BINUNICODE8:
        return take_text(m, operand);
    case GLOBAL: {
        const pel_object *module = take_line(m);
        return global(m, module, take_line(m));
    }
    case EMPTY_TUPLE:
    case EMPTY_LIST:
    case EMPTY_SET:
        return make(m, (pel_object){.kind = PEL_OBJECT_SEQUENCE});
    case EMPTY_DICT:
        return make(m, (pel_object){.kind = PEL_OBJECT_DICT});
    case BINGET:
    case LONG_BINGET:
        return recall(m, operand);
    default:
        return NULL;
    }
}

static void operate(machine *m, enum opcode opcode, uint64_t operand)
{
    switch (opcode) {
    case PROTO:
    case FRAME:
        break;
    case MARK:
        push(m, NULL);
        break;
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        pack(m, PEL_OBJECT_SEQUENCE, opcode - TUPLE1 + 1);
        break;
    case TUPLE:
    case FROZENSET:
        pack(m, PEL_OBJECT_SEQUENCE, unmark(m));
        break;
    case APPEND:
    case APPENDS:
    case ADDITEMS:
        extend(m, PEL_OBJECT_SEQUENCE, opcode == APPEND ? 1 : unmark(m));
        break;
    case SETITEM:
    case SETITEMS:
        extend(m, PEL_OBJECT_DICT, opcode == SETITEM ? 2 : unmark(m));
        break;
    case BINPUT:
    case LONG_BINPUT:
    case MEMOIZE:
        remember(m, opcode == MEMOIZE ? m->memo.count : operand);
        break;
    case STACK_GLOBAL: {
        const pel_object *name = pop(m);
        push(m, global(m, pop(m), name));
        break;
    }
    case REDUCE:
    case NEWOBJ:
        call(m);
        break;
    case BUILD: /* Attributes hold no weights of a state dict. */
        pop(m);
        break;
    case BINPERSID:
        pack(m, PEL_OBJECT_PERSISTENT, 1);
        break;
    default:
        damaged(m, "has an unknown opcode");
    }
}

const pel_object *pel_unpickle(const uint8_t *bytes, size_t size, size_t *offset, pel_run *run)
{
    machine m = {run,
                 bytes,
                 size,
                 *offset,
                 .stack = {.kind = PEL_OBJECT_SEQUENCE},
                 .memo = {.kind = PEL_OBJECT_SEQUENCE}};
    for (size_t steps = 0; pel_run_ok(run); steps++) {
        const enum opcode opcode = take_number(&m, 1);
        if (opcode == STOP)
            break;
        const uint64_t operand = take_number(&m, OPERAND_BYTES[opcode]);
        pel_object *object = literal(&m, opcode, operand);
        if (object)
            push(&m, object);
        else
            operate(&m, opcode, operand);
        if (steps == PEL_MAX_PICKLE_STEPS)
            pel_run_fail(run, PEL_ERR_LIMIT, "the pickle has more than %d steps", PEL_MAX_PICKLE_STEPS);
    }
    const pel_object *result = pop(&m);
    *offset = m.at;
    return pel_run_ok(run) ? result : NULL;
}

const pel_object *pel_object_item(const pel_object *container, pel_object_kind kind, size_t i)
{
    return container->kind == kind && i < container->count ? container->items[i] : &other;
}

bool pel_object_reads(const pel_object *object, const char *text)
{
    return (object->kind == PEL_OBJECT_TEXT || object->kind == PEL_OBJECT_GLOBAL) &&
           strcmp(object->text, text) == 0;
}
