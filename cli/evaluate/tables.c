#include "evaluate/tables.h"

#include "files/output.h"

typedef struct metric {
    const char *key, *title;
    int decimals;
} metric;

/* results.csv has them all, in this order. A summary has those with a title that hold any number. */
static const metric metrics[] = {
    {"psnr", "PSNR", 2},          {"ssim", "SSIM", 4},        {"calls", "Calls", 0},
    {"seconds", "Seconds", 2},    {"ssim_gaussian", NULL, 4}, {"lpips", "LPIPS", 4},
    {"hole_psnr", "M-PSNR", 2},   {"hole_ssim", "M-SSIM", 4}, {"hole_ssim_gaussian", NULL, 4},
    {"hole_lpips", "M-LPIPS", 4}, {"bge", "BGE", 5},
};
enum { METRICS = G_N_ELEMENTS(metrics) };

static const char *const trailing[] = {"sampler_seed", "file", "measurement_file", "truth_file", "version"};

/* The rows of one case. */
typedef struct group {
    json_t *first;
    size_t count;
    pel_summary summaries[METRICS];
} group;

typedef struct tables {
    GPtrArray *rows; /* Sorted. */
    GArray *groups;
    GPtrArray *swept; /* The names of the settings that any row sweeps. */
    const char *protocol;
} tables;

static const char *text_of(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

/* JSON has no infinity, which a perfect result's PSNR is. */
static double number_of(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    return json_is_number(value) ? json_number_value(value) : json_is_string(value) ? INFINITY : NAN;
}

static int method_order(const json_t *row)
{
    pel_options options = pel_default_options();
    pel_options_set(&options, "method", text_of(row, "method"), NULL);
    return options.sampling.method;
}

static int compare_cases(const json_t *a, const json_t *b)
{
    int order = strverscmp(text_of(a, "problem"), text_of(b, "problem"));
    order = order ? order : method_order(a) - method_order(b);
    return order ? order : strverscmp(text_of(a, "variant"), text_of(b, "variant"));
}

static int compare_rows(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    const int order = compare_cases(a, b);
    return order ? order : strverscmp(text_of(a, "image"), text_of(b, "image"));
}

static group summarise(const GPtrArray *rows, size_t start)
{
    group g = {.first = rows->pdata[start]};
    while (start + g.count < rows->len && compare_cases(g.first, rows->pdata[start + g.count]) == 0)
        g.count++;
    g_autofree double *values = g_new(double, g.count);
    for (size_t m = 0; m < METRICS; m++) {
        for (size_t i = 0; i < g.count; i++)
            values[i] = number_of(rows->pdata[start + i], metrics[m].key);
        g.summaries[m] = pel_summarise(values, g.count);
    }
    return g;
}

static tables arrange(json_t *rows, const char *protocol)
{
    const tables t = {g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(group)), g_ptr_array_new(),
                      protocol};
    g_autoptr(json_t) swept = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_ptr_array_add(t.rows, json_array_get(rows, i));
        json_object_update(swept, json_object_get(json_array_get(rows, i), "swept"));
    }
    g_ptr_array_sort(t.rows, compare_rows);
    for (size_t start = 0; start < t.rows->len;) {
        const group g = summarise(t.rows, start);
        g_array_append_val(t.groups, g);
        start += g.count;
    }
    for (size_t i = 0; pel_setting_at(i); i++)
        if (json_object_get(swept, pel_setting_at(i)->name))
            g_ptr_array_add(t.swept, (char *)pel_setting_at(i)->name);
    return t;
}

/* ---- CSV ---- */

/* A spreadsheet would run a cell that begins like a formula, so such a one gets an apostrophe first. */
static void csv_text(GString *out, const char *text)
{
    const bool formula = *text && strchr("=+-@\t\r'", *text), quoted = strpbrk(text, ",;\"\t\r\n");
    g_autoptr(GString) cell = g_string_new(text);
    g_string_replace(cell, "\"", "\"\"", 0);
    g_string_append_printf(out, "%s%s%s%s,", quoted ? "\"" : "", formula ? "'" : "", cell->str,
                           quoted ? "\"" : "");
}

static void csv_number(GString *out, double number)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(out, "%s,",
                           isnan(number) ? "" : g_ascii_formatd(text, sizeof text, "%.8g", number));
}

/* One cell for each swept setting: its name if there is no row. Then the end of the line. */
static void csv_finish(GString *out, const tables *t, const json_t *row)
{
    for (size_t i = 0; i < t->swept->len; i++) {
        g_autofree char *heading = g_strconcat("sweep_", t->swept->pdata[i], NULL);
        csv_text(out, row ? text_of(json_object_get(row, "swept"), t->swept->pdata[i])
                          : g_strdelimit(heading, "-", '_'));
    }
    out->str[out->len - 1] = '\n';
}

static void results_csv(GString *out, const tables *t)
{
    g_string_append(out, "image,task,method,");
    for (size_t m = 0; m < METRICS; m++)
        csv_text(out, metrics[m].key);
    for (size_t k = 0; k < G_N_ELEMENTS(trailing); k++)
        csv_text(out, trailing[k]);
    csv_finish(out, t, NULL);
    for (size_t i = 0; i < t->rows->len; i++) {
        const json_t *row = t->rows->pdata[i];
        csv_text(out, text_of(row, "image"));
        csv_text(out, text_of(row, "task"));
        csv_text(out, text_of(row, "method"));
        for (size_t m = 0; m < METRICS; m++)
            csv_number(out, number_of(row, metrics[m].key));
        for (size_t k = 0; k < G_N_ELEMENTS(trailing); k++)
            csv_text(out, text_of(row, trailing[k]));
        csv_finish(out, t, row);
    }
}

static void summary_csv(GString *out, const tables *t)
{
    g_string_append(out, "task,method,images,");
    for (size_t m = 0; m < METRICS; m++)
        g_string_append_printf(out, "%s,%s_se,", metrics[m].key, metrics[m].key);
    csv_finish(out, t, NULL);
    for (size_t i = 0; i < t->groups->len; i++) {
        const group *g = &g_array_index(t->groups, group, i);
        csv_text(out, text_of(g->first, "task"));
        csv_text(out, text_of(g->first, "method"));
        csv_number(out, (double)g->count);
        for (size_t m = 0; m < METRICS; m++) {
            csv_number(out, g->summaries[m].mean);
            csv_number(out, g->summaries[m].error);
        }
        csv_finish(out, t, g->first);
    }
}

/* ---- Markdown and LaTeX ---- */

typedef struct markup {
    void (*escape)(GString *out, char c);
    const char *row_start, *between, *row_end, *plus_minus;
} markup;

static void escape_markdown(GString *out, char c)
{
    g_string_append_printf(out, strchr("\\`*_[]<>|&#!~$@", c) ? "\\%c" : "%c", c);
}

static void escape_latex(GString *out, char c)
{
    static const char special[] = "\\~^<>|";
    static const char *const names[] = {"backslash", "asciitilde", "asciicircum", "less", "greater", "bar"};
    if (strchr(special, c))
        g_string_append_printf(out, "\\text%s{}", names[strchr(special, c) - special]);
    else
        g_string_append_printf(out, strchr("#$%&_{}", c) ? "\\%c" : c == '-' ? "%c{}" : "%c", c);
}

static const markup markdown = {escape_markdown, "| ", " | ", " |\n", " ± "};
static const markup latex = {escape_latex, "", " & ", " \\\\\n", " $\\pm$ "};

static void put(GString *out, const markup *style, const char *before, const char *text)
{
    g_string_append(out, before);
    for (; *text; text++)
        style->escape(out, g_ascii_iscntrl(*text) ? ' ' : *text);
}

static bool is_shown(const tables *t, size_t m)
{
    for (size_t i = 0; metrics[m].title && i < t->groups->len; i++)
        if (!isnan(g_array_index(t->groups, group, i).summaries[m].mean))
            return true;
    return false;
}

/* Returns the number of columns with numbers. */
static size_t put_headings(GString *out, const markup *style, const tables *t)
{
    size_t columns = 1;
    put(out, style, style->row_start, "Task");
    put(out, style, style->between, "Method");
    put(out, style, style->between, "Images");
    for (size_t m = 0; m < METRICS; m++) {
        if (is_shown(t, m)) {
            put(out, style, style->between, metrics[m].title);
            columns++;
        }
    }
    g_string_append(out, style->row_end);
    return columns;
}

static void put_groups(GString *out, const markup *style, const tables *t)
{
    for (size_t i = 0; i < t->groups->len; i++) {
        const group *g = &g_array_index(t->groups, group, i);
        put(out, style, style->row_start, text_of(g->first, "problem"));
        put(out, style, style->between, text_of(g->first, "variant"));
        g_string_append_printf(out, "%s%zu", style->between, g->count);
        for (size_t m = 0; m < METRICS; m++) {
            const pel_summary s = g->summaries[m];
            if (is_shown(t, m))
                g_string_append(out, style->between);
            if (metrics[m].title && !isnan(s.mean))
                g_string_append_printf(out, "%.*f", metrics[m].decimals, s.mean);
            if (metrics[m].title && metrics[m].decimals && !isnan(s.error))
                g_string_append_printf(out, "%s%.*f", style->plus_minus, metrics[m].decimals, s.error);
        }
        g_string_append(out, style->row_end);
    }
}

static void summary_markdown(GString *out, const tables *t)
{
    put(out, &markdown, "", t->protocol);
    g_string_append(out, "\n\n");
    const size_t columns = put_headings(out, &markdown, t);
    g_string_append(out, "|---|---|");
    for (size_t i = 0; i < columns; i++)
        g_string_append(out, "--:|");
    g_string_append_c(out, '\n');
    put_groups(out, &markdown, t);
}

static void summary_latex(GString *out, const tables *t)
{
    g_autoptr(GString) headings = g_string_new(NULL);
    g_autofree char *columns = g_strnfill(put_headings(headings, &latex, t), 'r');
    put(out, &latex, "\\begin{table}\n\\centering\n\\caption{", t->protocol);
    g_string_append_printf(out, "}\n\\begin{tabular}{ll%s}\n\\hline\n%s\\hline\n", columns, headings->str);
    put_groups(out, &latex, t);
    g_string_append(out, "\\hline\n\\end{tabular}\n\\end{table}\n");
}

static pel_status write_all(const char *folder, json_t *rows, const char *protocol, pel_error *err)
{
    static const struct {
        const char *name;
        void (*make)(GString *out, const tables *t);
    } files[] = {{"results.csv", results_csv},
                 {"summary.csv", summary_csv},
                 {"summary.md", summary_markdown},
                 {"summary.tex", summary_latex}};
    const tables t = arrange(rows, protocol);
    pel_status status = PEL_OK;
    for (size_t i = 0; i < G_N_ELEMENTS(files) && status == PEL_OK; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autofree char *path = g_build_filename(folder, files[i].name, NULL);
        files[i].make(text, &t);
        status = cli_write_file(path, text->str, text->len, err);
    }
    g_ptr_array_unref(t.rows);
    g_array_unref(t.groups);
    g_ptr_array_unref(t.swept);
    return status;
}

/* Other processes may be adding rows, and writing these files too. Each looks again after it has written, so
 * whichever writes last has seen every row. */
pel_status cli_write_tables(const char *folder, const char *protocol, pel_error *err)
{
    for (size_t written = SIZE_MAX;;) {
        g_autoptr(json_t) rows = cli_evaluation_rows(folder);
        if (json_array_size(rows) == written)
            return PEL_OK;
        if (write_all(folder, rows, protocol, err) != PEL_OK)
            return err->status;
        written = json_array_size(rows);
    }
}
