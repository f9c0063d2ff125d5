/* PyTorch's checkpoints. A pickle describes each tensor as a view into a storage, and the storages follow it
 * (the legacy format) or are the other members of a zip file. Nested dicts give dotted names. */
#include "base/memory.h"
#include "models/pickle.h"
#include "models/readers.h"

#include <stdio.h>
#include <string.h>
#include <zip.h>

enum { MAX_NESTING = 32 };

typedef struct storage {
    pel_dtype dtype;
    size_t element_size;
    const uint8_t *data;
    size_t bytes;
} storage;

/* A tensor that waits for its storage's data. */
typedef struct view {
    struct view *next;
    char name[PEL_MAX_NAME + 1];
    pel_stored_tensor tensor;
    const storage *storage;
    size_t offset;
} view;

typedef struct reader {
    pel_weights *w;
    pel_run run; /* Scratch memory, and the first error. */
    storage *storages;
    json_t *storage_index; /* By key. */
    view *views;
    size_t view_count, entries_seen;
} reader;

static const pel_object *element(const pel_object *sequence, size_t i)
{
    return pel_object_item(sequence, PEL_OBJECT_SEQUENCE, i);
}

static bool read_size(size_t *out, const pel_object *object)
{
    *out = object->kind == PEL_OBJECT_INTEGER ? (size_t)object->integer : 0;
    return object->kind == PEL_OBJECT_INTEGER && object->integer >= 0;
}

static storage storage_of_class(const pel_object *class)
{
    static const struct {
        const char *name;
        pel_dtype dtype;
        size_t size;
    } classes[] = {
        {"FloatStorage", PEL_F32, 4},       {"HalfStorage", PEL_F16, 2},
        {"BFloat16Storage", PEL_BF16, 2},   {"DoubleStorage", PEL_F64, 8},
        {"LongStorage", PEL_NOT_FLOAT, 8},  {"IntStorage", PEL_NOT_FLOAT, 4},
        {"ShortStorage", PEL_NOT_FLOAT, 2}, {"CharStorage", PEL_NOT_FLOAT, 1},
        {"ByteStorage", PEL_NOT_FLOAT, 1},  {"BoolStorage", PEL_NOT_FLOAT, 1},
    };
    for (size_t i = 0; i < PEL_COUNT(classes) && class->kind == PEL_OBJECT_GLOBAL; i++)
        if (strcmp(strrchr(class->text, '.') + 1, classes[i].name) == 0) /* In torch or torch.cuda. */
            return (storage){.dtype = classes[i].dtype, .element_size = classes[i].size};
    return (storage){.dtype = PEL_NOT_FLOAT};
}

static storage *find_storage(const reader *r, const char *key)
{
    const json_t *index = json_object_get(r->storage_index, key);
    return index && r->storages ? &r->storages[json_integer_value(index)] : NULL;
}

/* The id is ("storage", class, key, device, element count). Legacy files add None, or a view that PyTorch has
 * not written since 0.4. */
static const storage *note_storage(reader *r, const pel_object *persistent)
{
    const pel_object *id = pel_object_item(persistent, PEL_OBJECT_PERSISTENT, 0), *key = element(id, 2);
    if (!pel_object_reads(element(id, 0), "storage") || key->kind != PEL_OBJECT_TEXT ||
        element(id, 5)->kind != PEL_OBJECT_OTHER)
        return NULL;
    if (!find_storage(r, key->text)) {
        const size_t index = json_object_size(r->storage_index);
        if (index == PEL_MAX_TENSORS)
            pel_run_fail(&r->run, PEL_ERR_LIMIT, "the file has more than %d tensors", PEL_MAX_TENSORS);
        else if (json_object_set_new_nocheck(r->storage_index, key->text, json_integer((json_int_t)index)))
            pel_run_fail(&r->run, PEL_ERR_MEMORY, "out of memory for the weights");
        else
            r->storages[index] = storage_of_class(element(id, 1));
    }
    return find_storage(r, key->text);
}

/* The arguments begin (storage, offset, shape, strides). */
static void note_tensor(reader *r, const char *name, const pel_object *arguments)
{
    if (r->view_count++ == PEL_MAX_TENSORS)
        pel_run_fail(&r->run, PEL_ERR_LIMIT, "the file has more than %d tensors", PEL_MAX_TENSORS);
    view *v = pel_run_alloc(&r->run, 1, sizeof *v);
    if (!v)
        return;
    const pel_object *shape = element(arguments, 2), *strides = element(arguments, 3);
    bool valid = (v->storage = note_storage(r, element(arguments, 0))) &&
                 read_size(&v->offset, element(arguments, 1)) && shape->kind == PEL_OBJECT_SEQUENCE &&
                 shape->count <= PEL_MAX_RANK;
    for (size_t k = 0; valid && k < shape->count; k++)
        valid = read_size(&v->tensor.shape[k], element(shape, k)) &&
                read_size(&v->tensor.stride[k], element(strides, k));
    if (!valid) {
        pel_run_fail(&r->run, PEL_ERR_FORMAT, "tensor \"%s\" has no valid storage, shape or strides", name);
        return;
    }
    snprintf(v->name, sizeof v->name, "%s", name);
    v->tensor.rank = (int)shape->count;
    v->next = r->views;
    r->views = v;
}

static bool calls(const pel_object *object, const char *prefix)
{
    const pel_object *callable = pel_object_item(object, PEL_OBJECT_CALL, 0);
    return callable->kind == PEL_OBJECT_GLOBAL && strncmp(callable->text, prefix, strlen(prefix)) == 0;
}

/* Notes the tensors in an object. Lists are searched too, since a legacy file cannot be read past a storage
 * of unknown type. */
static void search(reader *r, const pel_object *object, const char *name, int depth)
{
    if (depth > MAX_NESTING)
        pel_run_fail(&r->run, PEL_ERR_LIMIT, "the checkpoint is nested more than %d deep", MAX_NESTING);
    if (r->entries_seen++ == PEL_MAX_PICKLE_STEPS / 4)
        pel_run_fail(&r->run, PEL_ERR_LIMIT, "the checkpoint has more than %d entries",
                     PEL_MAX_PICKLE_STEPS / 4);
    const pel_object *arguments = pel_object_item(object, PEL_OBJECT_CALL, 1);
    if (calls(object, "torch._utils._rebuild_parameter") && pel_run_ok(&r->run))
        search(r, element(arguments, 0), name, depth + 1);
    else if (calls(object, "torch._utils._rebuild_tensor"))
        note_tensor(r, name, arguments);

    const size_t step = object->kind == PEL_OBJECT_DICT ? 2 : 1;
    if (object->kind != PEL_OBJECT_DICT && object->kind != PEL_OBJECT_SEQUENCE)
        return;
    for (size_t i = 0; i + step <= object->count && pel_run_ok(&r->run); i += step) {
        char inner[PEL_MAX_NAME + 1];
        const char *dot = *name ? "." : "";
        if (step == 2 && object->items[i]->kind == PEL_OBJECT_TEXT)
            snprintf(inner, sizeof inner, "%s%s%s", name, dot, object->items[i]->text);
        else
            snprintf(inner, sizeof inner, "%s%s%zu", name, dot, i / step);
        search(r, object->items[i + step - 1], inner, depth + 1);
    }
}

static void read_tree(reader *r, const uint8_t *bytes, size_t size, size_t *offset)
{
    const pel_object *tree = pel_unpickle(bytes, size, offset, &r->run);
    r->storages = pel_run_alloc_on(&r->run, &pel_host_allocator, PEL_MAX_TENSORS, sizeof *r->storages);
    if (!(r->storage_index = json_object()))
        pel_run_fail(&r->run, PEL_ERR_MEMORY, "out of memory for the weights");
    if (!tree || !r->storages)
        return;
    search(r, tree, "", 0);
    if (!r->views)
        pel_run_fail(&r->run, PEL_ERR_UNSUPPORTED,
                     "the checkpoint holds no dict of tensors: save model.state_dict(), not the model");
}

/* Lists the tensors, now that the storages have their data, and ends the reader. */
static void finish(reader *r)
{
    for (view *v = r->views; v && pel_run_ok(&r->run); v = v->next) {
        const storage *s = v->storage;
        v->tensor.dtype = s->dtype;
        if (s->data && s->dtype != PEL_NOT_FLOAT && v->offset <= s->bytes / s->element_size) {
            v->tensor.data = s->data + v->offset * s->element_size;
            v->tensor.available = s->bytes - v->offset * s->element_size;
        }
        if (strlen(v->name) < PEL_MAX_NAME) /* No layer has a longer one, though a trainer's own state may. */
            pel_weights_add(r->w, v->name, v->tensor);
    }
    json_decref(r->storage_index);
    pel_error error;
    if (pel_run_end(&r->run, &error))
        pel_weights_fail(r->w, error.status, "%s", error.message);
}

/* Each storage is its element count as 8 bytes, and then its elements. */
static void read_legacy_storages(reader *r, const pel_object *keys, size_t at)
{
    const pel_weights *w = r->w;
    for (size_t i = 0; i < keys->count && pel_run_ok(&r->run); i++) {
        const pel_object *key = element(keys, i);
        storage *s = key->kind == PEL_OBJECT_TEXT ? find_storage(r, key->text) : NULL;
        if (!s || !s->element_size) {
            pel_run_fail(&r->run, PEL_ERR_UNSUPPORTED,
                         "storage %zu is of an unknown type or use: save only model.state_dict()", i);
        } else if (w->size - at < 8 ||
                   pel_little_endian(w->bytes + at, 8) > (w->size - at - 8) / s->element_size) {
            pel_run_fail(&r->run, PEL_ERR_FORMAT, "the file is truncated: it ends inside storage %zu of %u",
                         i + 1, keys->count);
        } else {
            s->data = w->bytes + at + 8;
            s->bytes = pel_little_endian(w->bytes + at, 8) * s->element_size;
            at += 8 + s->bytes;
        }
    }
}

void pel_read_torch_legacy(pel_weights *w)
{
    reader r = {.w = w, .run = pel_run_begin(1)};
    size_t at = 0;
    for (int i = 0; i < 3; i++) { /* A magic number, a version, and facts about the writer. */
        pel_unpickle(w->bytes, w->size, &at, &r.run);
        pel_run_release(&r.run, NULL);
    }
    read_tree(&r, w->bytes, w->size, &at);
    const pel_object *keys = pel_unpickle(w->bytes, w->size, &at, &r.run);
    if (keys)
        read_legacy_storages(&r, keys, at);
    w->borrowed = true;
    finish(&r);
}

typedef struct archive {
    zip_t *zip;
    zip_source_t *source;      /* The file's bytes, as `zip` reads them. */
    char folder[PEL_MAX_NAME]; /* All members lie in one, of any name. */
    size_t allowance;          /* How many more bytes may be unpacked. */
} archive;

static zip_int64_t locate(const archive *a, const char *prefix, const char *name)
{
    char path[3 * PEL_MAX_NAME];
    snprintf(path, sizeof path, "%s/%s%s", a->folder, prefix, name);
    return zip_name_locate(a->zip, path, 0);
}

/* A member that is not compressed stays in the file, whose pages the system can take back once the network
 * has packed its own copy. libzip does not tell where it lies, but each read leaves the source just past what
 * it gave. Reading it through also tests the CRC. */
static const uint8_t *find_stored(pel_weights *w, const archive *a, zip_file_t *file, size_t size)
{
    uint8_t chunk[1 << 14];
    zip_int64_t count = zip_fread(file, chunk, sizeof chunk);
    const size_t start = count > 0 ? (size_t)(zip_source_tell(a->source) - count) : 0;
    if (start > w->size || size > w->size - start)
        return NULL;
    size_t done = 0;
    for (; count > 0; count = zip_fread(file, chunk, sizeof chunk)) {
        if ((size_t)count > size - done || memcmp(chunk, w->bytes + start + done, (size_t)count) != 0)
            return NULL;
        done += (size_t)count;
    }
    w->borrowed = true;
    return count == 0 && done == size ? w->bytes + start : NULL;
}

/* Reading past the member's end makes libzip test the CRC. */
static const uint8_t *inflate_member(pel_weights *w, zip_file_t *file, size_t size)
{
    uint8_t *data = pel_weights_alloc(w, size + 1, 1);
    return data && zip_fread(file, data, size) == (zip_int64_t)size && zip_fread(file, data + size, 1) == 0
               ? data
               : NULL;
}

/* libzip has no error of its own if the member's size is not the stated one. */
static void fail_member(reader *r, zip_error_t *cause, const char *prefix, const char *name)
{
    const int code = zip_error_code_zip(cause);
    if (code == ZIP_ER_MEMORY)
        pel_run_fail(&r->run, PEL_ERR_MEMORY, "out of memory for the weights");
    pel_run_fail(&r->run, PEL_ERR_FORMAT, "the checkpoint's \"%s%s\" is damaged: %s", prefix, name,
                 code == ZIP_ER_OK ? "it has the wrong size" : zip_error_strerror(cause));
}

/* A member's bytes, which last as long as the weights. */
static const uint8_t *unpack(reader *r, archive *a, size_t *size, const char *prefix, const char *name)
{
    const zip_int64_t index = locate(a, prefix, name);
    zip_stat_t info;
    if (index < 0 || zip_stat_index(a->zip, (zip_uint64_t)index, 0, &info)) {
        pel_run_fail(&r->run, PEL_ERR_FORMAT,
                     "this zip file has no \"%s%s\", so it is not a whole PyTorch checkpoint", prefix, name);
        return NULL;
    }
    if (info.size > a->allowance) {
        pel_run_fail(&r->run, PEL_ERR_LIMIT, "the checkpoint unpacks to more than %d times its size",
                     PEL_MAX_EXPANSION);
        return NULL;
    }
    a->allowance -= *size = info.size;
    zip_file_t *file = zip_fopen_index(a->zip, (zip_uint64_t)index, 0);
    const uint8_t *data = NULL;
    if (file)
        data = info.comp_method == ZIP_CM_STORE ? find_stored(r->w, a, file, *size)
                                                : inflate_member(r->w, file, *size);
    if (!data)
        fail_member(r, file ? zip_file_get_error(file) : zip_get_error(a->zip), prefix, name);
    if (file)
        zip_fclose(file);
    return pel_run_ok(&r->run) ? data : NULL;
}

static void read_members(reader *r, archive *a)
{
    size_t size, at = 0;
    if (locate(a, "", "constants.pkl") >= 0)
        pel_run_fail(&r->run, PEL_ERR_UNSUPPORTED,
                     "this is a TorchScript program: save its state_dict() instead");
    const uint8_t *order = locate(a, "", "byteorder") >= 0 ? unpack(r, a, &size, "", "byteorder") : NULL;
    if (order && size && order[0] != 'l')
        pel_run_fail(&r->run, PEL_ERR_UNSUPPORTED, "the checkpoint's \"byteorder\" is not little-endian");
    const uint8_t *pickle = unpack(r, a, &size, "", "data.pkl");
    if (pickle)
        read_tree(r, pickle, size, &at);

    const char *key;
    const json_t *index;
    json_object_foreach(r->storage_index, key, index)
    {
        storage *s = find_storage(r, key);
        if (s && s->dtype != PEL_NOT_FLOAT && pel_run_ok(&r->run))
            s->data = unpack(r, a, &s->bytes, "data/", key);
    }
}

void pel_read_torch_zip(pel_weights *w)
{
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(w->bytes, w->size, 0, &error);
    archive a = {.zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL,
                 .source = source,
                 .allowance = PEL_MAX_EXPANSION * w->size};
    if (a.zip) {
        const char *first = zip_get_name(a.zip, 0, 0);
        snprintf(a.folder, sizeof a.folder, "%.*s", first ? (int)strcspn(first, "/") : 0, first ? first : "");
        reader r = {.w = w, .run = pel_run_begin(1)};
        read_members(&r, &a);
        finish(&r);
        zip_discard(a.zip);
    } else {
        pel_weights_fail(w, zip_error_code_zip(&error) == ZIP_ER_MEMORY ? PEL_ERR_MEMORY : PEL_ERR_FORMAT,
                         "the checkpoint is truncated or damaged: %s", zip_error_strerror(&error));
        zip_source_free(source);
    }
    zip_error_fini(&error);
}
