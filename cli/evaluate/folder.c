#include "evaluate/folder.h"

#include "files/output.h"
#include "files/record.h"

#include <stdlib.h>

static const char manifest[] = "experiment.json";

static bool exists(const char *folder, const char *relative)
{
    g_autofree char *path = g_build_filename(folder, relative, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static json_t *load(const char *folder, const char *relative)
{
    g_autofree char *path = g_build_filename(folder, relative, NULL);
    return json_load_file(path, 0, NULL);
}

static pel_status store(const char *folder, const char *relative, json_t *value, pel_error *err)
{
    g_autofree char *path = g_build_filename(folder, relative, NULL),
                    *text = json_dumps(value, JSON_INDENT(1));
    return cli_make_folder_for(path, err) ? err->status : cli_write_file(path, text, strlen(text), err);
}

static pel_status refuse_difference(const char *folder, const char *key, json_t *stored, json_t *wanted,
                                    pel_error *err)
{
    g_autofree char *theirs = json_dumps(stored, JSON_ENCODE_ANY),
                    *ours = json_dumps(wanted, JSON_ENCODE_ANY);
    return pel_fail(err, PEL_ERR_ARGUMENT,
                    "%s holds results of different settings, which are never mixed: its %s is %s, not %s; "
                    "write to another folder",
                    folder, key, theirs ? theirs : "missing", ours);
}

bool cli_evaluation_is_outdated(const char *folder, json_t *settings, bool builtin)
{
    g_autoptr(json_t) stored = load(folder, manifest);
    if (!stored || json_integer_value(json_object_get(stored, "revision")) == CLI_RESULTS_REVISION)
        return false;
    if (builtin && json_is_string(json_object_get(stored, "prior")))
        json_object_set(settings, "prior", json_object_get(stored, "prior"));
    return true;
}

pel_status cli_evaluation_check(const char *folder, json_t *settings, pel_error *err)
{
    /* In this order, because another process may be filling the folder. */
    bool used = false;
    for (const char *const *name = (const char *const[]){"rows", "images", "results.csv", "summary.csv",
                                                         "summary.md", "summary.tex", NULL};
         *name; name++)
        used |= exists(folder, *name);
    if (!exists(folder, manifest))
        return used ? pel_fail(err, PEL_ERR_FILE,
                               "%s holds files that an evaluation would replace, but no %s; "
                               "write to another folder",
                               folder, manifest)
                    : PEL_OK;

    g_autoptr(json_t) stored = load(folder, manifest);
    const json_int_t format = json_integer_value(json_object_get(stored, "format"));
    if (format < 1)
        return pel_fail(err, PEL_ERR_FORMAT, "%s/%s is damaged", folder, manifest);
    if (format > CLI_EVALUATION_FORMAT)
        return pel_fail(err, PEL_ERR_FORMAT,
                        "%s is an evaluation folder of format %lld, and this release reads "
                        "format %d; use a newer Pellucid",
                        folder, (long long)format, CLI_EVALUATION_FORMAT);
    for (void *field = json_object_iter(settings); field; field = json_object_iter_next(settings, field)) {
        const char *key = json_object_iter_key(field);
        json_t *theirs = json_object_get(stored, key), *ours = json_object_iter_value(field);
        if (!json_equal(theirs, ours))
            return refuse_difference(folder, key, theirs, ours, err);
    }
    return PEL_OK;
}

pel_status cli_evaluation_open(const char *folder, json_t *settings, pel_error *err)
{
    if (cli_evaluation_check(folder, settings, err) != PEL_OK)
        return err->status;
    if (exists(folder, manifest))
        return PEL_OK;
    g_autoptr(json_t) contents =
        json_pack("{si si}", "format", CLI_EVALUATION_FORMAT, "revision", CLI_RESULTS_REVISION);
    json_object_update(contents, settings);
    /* Of two processes that start at once with different settings, one then finds the other's. */
    return store(folder, manifest, contents, err) ? err->status : cli_evaluation_check(folder, settings, err);
}

static char *source_file(const char *name)
{
    return g_strdup_printf("sources/%s.json", name);
}

pel_status cli_evaluation_check_source(const char *folder, const char *name, const char *path, pel_error *err)
{
    g_autofree char *file = source_file(name);
    g_autoptr(json_t) stored = load(folder, file);
    g_autofree char *checksum = stored ? cli_file_checksum(path) : NULL;
    if (!checksum || g_strcmp0(json_string_value(json_object_get(stored, "sha256")), checksum) == 0)
        return PEL_OK;
    return pel_fail(err, PEL_ERR_ARGUMENT,
                    "%s holds results for a different image named %s, and they are never "
                    "mixed; write to another folder",
                    folder, name);
}

pel_status cli_evaluation_add_source(const char *folder, const char *name, const char *path, pel_error *err)
{
    g_autofree char *file = source_file(name);
    if (exists(folder, file))
        return PEL_OK;
    g_autofree char *checksum = cli_file_checksum(path);
    g_autoptr(json_t) source = json_pack("{ss}", "sha256", checksum);
    return source ? store(folder, file, source, err)
                  : pel_fail(err, PEL_ERR_FILE, "%s: cannot be read again", path);
}

static char *row_file(const cli_case *c, const char *name)
{
    return g_strdup_printf("rows/%s/%s/%s.json", c->problem, c->variant, name);
}

/* A damaged row counts as missing, and so is made again. */
static json_t *load_row(const char *folder, const char *relative)
{
    g_autoptr(json_t) row = load(folder, relative);
    const char *text;
    json_t *swept;
    const bool whole = json_unpack(row, "{ss ss ss ss ss so}", "image", &text, "task", &text, "method", &text,
                                   "problem", &text, "variant", &text, "swept", &swept) == 0;
    return whole ? g_steal_pointer(&row) : NULL;
}

bool cli_evaluation_has_row(const char *folder, const cli_case *c, const char *name)
{
    g_autofree char *file = row_file(c, name);
    g_autoptr(json_t) row = load_row(folder, file);
    return row;
}

pel_status cli_evaluation_add_row(const char *folder, const cli_case *c, const char *name, json_t *row,
                                  pel_error *err)
{
    g_autofree char *file = row_file(c, name);
    return store(folder, file, row, err);
}

static void gather(json_t *rows, const char *path, int depth)
{
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        if (depth > 0)
            gather(rows, child, depth - 1);
        else if (g_str_has_suffix(name, ".json"))
            json_array_append_new(rows, load_row(path, name));
    }
}

json_t *cli_evaluation_rows(const char *folder)
{
    json_t *rows = json_array();
    g_autofree char *path = g_build_filename(folder, "rows", NULL);
    gather(rows, path, 2);
    return rows;
}
