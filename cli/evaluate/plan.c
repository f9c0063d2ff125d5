#include "evaluate/plan.h"

enum { MAX_CASES = 10 * 1000 };

static void free_case(void *data)
{
    cli_case *c = data;
    g_free(c->task);
    g_free(c->problem);
    g_free(c->variant);
    json_decref(c->swept);
    g_free(c);
}

/* Values that hold commas themselves, such as line:15,30, go between semicolons. */
static GStrv split_list(const char *list)
{
    GStrv values = g_strsplit(list, strchr(list, ';') ? ";" : ",", -1);
    for (char **value = values; *value; value++)
        g_strstrip(*value);
    return values;
}

static void append_to(char **label, const char *name, const char *value)
{
    g_autofree char *old = *label;
    *label = g_strdup_printf("%s,%s=%s", old, name, value);
}

/* A copy of `parent` with one more choice made. Labels spell values as the library does, so that 4 and 4.0
 * are one case. */
static cli_case *branch(const cli_case *parent, const char *name, const char *text)
{
    pel_error err;
    cli_case *c = g_new(cli_case, 1);
    const bool is_task = g_str_equal(name, "task");
    *c = (cli_case){g_strdup(is_task ? text : parent->task), parent->options, json_copy(parent->swept),
                    g_strdup(is_task ? text : parent->problem), g_strdup(parent->variant)};
    if (is_task ? pel_protocol_check(&(pel_protocol){.task = text}, &err)
                : pel_options_set(&c->options, name, text, &err))
        cli_misuse("--%s", err.message);
    const pel_setting_text value = pel_options_get(&c->options, name);
    if (g_str_equal(name, "method")) {
        c->variant = g_strdup(value.text);
    } else if (!is_task) {
        json_object_set_new(c->swept, name, json_string(value.text));
        append_to(pel_setting_find(name)->groups & PEL_SETTINGS_PROBLEM ? &c->problem : &c->variant, name,
                  value.text);
    }
    return c;
}

static gboolean same_case(const void *a, const void *b)
{
    const cli_case *x = a, *y = b;
    return g_strcmp0(x->problem, y->problem) == 0 && g_strcmp0(x->variant, y->variant) == 0;
}

/* Replaces each case by one for each of the values. */
static void multiply(GPtrArray **cases, const char *name, const char *list)
{
    g_auto(GStrv) values = split_list(list);
    g_autoptr(GPtrArray) parents = *cases;
    if ((size_t)parents->len * g_strv_length(values) > MAX_CASES)
        cli_misuse("the tasks, methods and sweeps make more than %d cases", MAX_CASES);
    *cases = g_ptr_array_new_with_free_func(free_case);
    for (size_t i = 0; i < parents->len; i++) {
        for (char **value = values; *value; value++) {
            cli_case *c = **value ? branch(parents->pdata[i], name, *value) : NULL;
            if (c && g_ptr_array_find_with_equal_func(*cases, c, same_case, NULL))
                free_case(c);
            else if (c)
                g_ptr_array_add(*cases, c);
        }
    }
    if ((*cases)->len == 0)
        cli_misuse("the list for %s is empty", name);
}

/* The list in the one sweep over `setting`, if there is one. Ticks that sweep off. */
static const char *take_sweep(GPtrArray *sweeps, const pel_setting *setting)
{
    for (size_t i = 0; i < sweeps->len; i++) {
        const char *sweep = sweeps->pdata[i], *equals = strchr(sweep, '=');
        g_autofree char *name = g_strndup(sweep, equals ? equals - sweep : 0);
        if (pel_setting_find(name) == setting) {
            g_ptr_array_remove_index(sweeps, i);
            return equals + 1;
        }
    }
    return NULL;
}

static bool can_sweep(const pel_setting *s)
{
    return s->groups & (PEL_SETTINGS_PROBLEM | PEL_SETTINGS_SAMPLING) && !g_str_equal(s->name, "method") &&
           !g_str_equal(s->name, "threads");
}

GPtrArray *cli_plan_cases(const pel_options *base, const char *tasks, const char *methods,
                          const GPtrArray *sweeps)
{
    GPtrArray *cases = g_ptr_array_new_with_free_func(free_case);
    g_ptr_array_add(cases,
                    g_memdup2(&(cli_case){.options = *base, .swept = json_object()}, sizeof(cli_case)));
    multiply(&cases, "task", tasks);
    multiply(&cases, "method", methods);

    /* In the library's order, so that the order on the command line changes no label. */
    g_autoptr(GPtrArray) left = g_ptr_array_copy((GPtrArray *)sweeps, NULL, NULL);
    const pel_setting *setting;
    for (size_t i = 0; (setting = pel_setting_at(i)); i++) {
        const char *list = can_sweep(setting) ? take_sweep(left, setting) : NULL;
        if (list)
            multiply(&cases, setting->name, list);
    }
    if (left->len)
        cli_misuse("--sweep takes NAME=VALUE,VALUE,... once for each setting of the problem or the sampler, "
                   "not '%s'",
                   (const char *)left->pdata[0]);
    return cases;
}
