#include "table.h"

#include <iconv.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_COLUMNS = 16384, MAX_LINES = 65536 };

static const char NO_TABLE[] = "is not an image, a .npy array or a table of numbers";

typedef struct table {
    float *values;    /* Row after row, with room for all that the text could hold. */
    char **cells;     /* Those of one line, with room for one too many. */
    locale_t numbers; /* The C locale, whatever the process has chosen. */
    size_t rows, columns;
    size_t indent;         /* Empty cells before the numbers of each row. */
    size_t first_line;     /* The one that holds the first row. */
    bool headed;           /* A line of text or of column numbers stands above it, */
    size_t heading_indent; /* after so many empty cells. */
    size_t end_line;       /* The first line of text below the rows. */
    /* "1,250" may be 1.25 or 1250, unless the table also has a comma that can only be decimal, as
     * in "0,25". */
    size_t doubtful_line;
    bool decimal_commas;
    size_t lone_fractions; /* Lines such as "0,25": two cells, or one with a decimal comma. */
} table;

static bool is_utf16(const void *bytes, size_t size)
{
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

bool table_recognise(const void *bytes, size_t size)
{
    return is_utf16(bytes, size) || !memchr(bytes, '\0', MIN(size, 4096));
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* In place and in one pass, so `new` may not be the longer. */
static void replace(char *text, const char *old, const char *new)
{
    const size_t old_length = strlen(old), new_length = strlen(new);
    char *kept = text;
    while (*text) {
        if (*text == old[0] && strncmp(text, old, old_length) == 0) {
            kept = mempcpy(kept, new, new_length);
            text += old_length;
        } else {
            *kept++ = *text++;
        }
    }
    *kept = '\0';
}

static void replace_each(char *text, const char *characters, char new)
{
    while ((text = strpbrk(text, characters)))
        *text++ = new;
}

/* In a typed matrix, [1 2; 3 4] or [[1, 2], [3, 4]], the brackets and semicolons end the rows; in the second
 * form nothing else does, since NumPy wraps long rows. */
static void unwrap_brackets(char *text)
{
    const char *open = text + strspn(text, " \t\n");
    if (*open != '[')
        return;
    const bool nested = open[1 + strspn(open + 1, " \t\n")] == '[';
    replace_each(text, nested ? "[,\n\t" : "[,\t", ' ');
    replace_each(text, "];", '\n');
}

/* Writes at most 3 bytes for every 2, to zeroed memory. Returns false if the bytes are no text. */
static bool to_utf8(char *text, const char *bytes, size_t size)
{
    if (!is_utf16(bytes, size))
        return strlen(memcpy(text, bytes, size)) == size;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    char *in = (char *)bytes, *end = text;
    size_t room = size / 2 * 3;
    const bool converted = iconv(converter, &in, &size, &end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted && text + strlen(text) == end;
}

/* Leaves plain line ends, spaces and minus signs. */
static void make_plain(char *text)
{
    static const char *const plainer[][2] = {
        {"\ufeff", ""},  {"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"},
        {"\u00a0", " "}, {"\u2212", "-"},  {"\x1a", ""},
    };
    for (size_t i = 0; i < sizeof plainer / sizeof *plainer; i++)
        replace(text, plainer[i][0], plainer[i][1]);
    unwrap_brackets(text);
}

/* A comma separates cells unless it stands inside a number whose neighbours are set apart by other means, as
 * in 0,25 0,5 or "0,25","0,5". */
static char delimiter_of(const char *line)
{
    for (const char *strong = ";\t|"; *strong; strong++)
        if (strchr(line, *strong))
            return *strong;
    size_t commas_in_word = 0;
    for (const char *c = line; *c; c++) {
        if (*c == ' ')
            commas_in_word = 0;
        if (*c == ',' && (c == line || !is_digit(c[-1]) || !is_digit(c[1]) || commas_in_word++))
            return ',';
    }
    return strchr(line, ' ') ? ' ' : ',';
}

/* Cuts `line` into cells, without their quotes and padding, and without the empty ones at its end.
 * Returns how many there are. */
static size_t split(char **cells, char *line)
{
    static const char padding[] = " \"',";
    const char delimiter = delimiter_of(line);
    size_t count = 0;
    for (bool more = true; more && count <= MAX_COLUMNS;) {
        char *end = line;
        for (bool quoted = false; *end && (quoted || *end != delimiter); end++)
            quoted ^= *end == '"';
        more = *end != '\0';
        char *next = end + 1;
        while (end > line && strchr(padding, end[-1]))
            end--;
        *end = '\0';
        line += strspn(line, padding);
        if (*line || delimiter != ' ')
            cells[count++] = line;
        line = next;
    }
    while (count && count <= MAX_COLUMNS && !*cells[count - 1])
        count--;
    return count;
}

/* Also reads 0,25 and 1/16. */
static bool parse_number(double *number, const char *cell, locale_t locale)
{
    char text[64], *end;
    if (!memccpy(text, cell, '\0', sizeof text))
        return false;
    replace_each(text, ",", '.');
    *number = strtod_l(text, &end, locale);
    if (end > text && *end == '/')
        *number /= strtod_l(end + 1, &end, locale);
    return end > text && !*end;
}

static void note_comma(table *t, const char *cell, size_t line)
{
    cell += strspn(cell, "+-");
    const char *comma = strchr(cell, ',');
    if (!comma)
        return;
    if (*cell == '0' || comma - cell > 3 || strlen(comma + 1) != 3)
        t->decimal_commas = true;
    else if (!t->doubtful_line)
        t->doubtful_line = line;
}

static size_t count_numbers(const table *t, size_t count)
{
    size_t numbers = 0;
    double number;
    for (size_t i = 0; i < count; i++)
        numbers += parse_number(&number, t->cells[i], t->numbers);
    return numbers;
}

static pel_status add_row(table *t, size_t count, size_t indent, size_t line, pel_error *err)
{
    char **cells = t->cells;
    float *next = t->values + t->rows * t->columns;
    if (t->end_line)
        return pel_fail(err, PEL_ERR_FORMAT, "line %zu is not a row of numbers, but more rows follow",
                        t->end_line);
    for (size_t i = indent; i < count; i++) {
        double number;
        if (!*cells[i])
            return pel_fail(err, PEL_ERR_FORMAT, "line %zu: cell %zu is empty; write 0 if it is zero", line,
                            i + 1);
        if (!parse_number(&number, cells[i], t->numbers))
            return pel_fail(err, PEL_ERR_FORMAT, "line %zu: '%.40s' is not a number", line, cells[i]);
        note_comma(t, cells[i], line);
        *next++ = (float)number;
    }
    if (t->rows++ == 0) {
        t->first_line = line;
        t->indent = indent;
        t->columns = count - indent;
    }
    if (count - indent != t->columns)
        return pel_fail(err, PEL_ERR_FORMAT, "line %zu has %zu numbers, but line %zu has %zu", line,
                        count - indent, t->first_line, t->columns);
    if (indent != t->indent)
        return pel_fail(err, PEL_ERR_FORMAT, "line %zu does not begin in the same column as line %zu", line,
                        t->first_line);
    return PEL_OK;
}

/* Whether the values go 0, 1, 2, ... or 1, 2, 3, ... */
static bool counts_up(const float *values, size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        if (values[i * stride] != (float)i + (values[0] == 1))
            return false;
    return count >= 2;
}

/* pandas and ImageJ put column numbers above a table, after an empty cell where the row numbers are. */
static bool first_row_is_heading(const table *t, size_t indent)
{
    return t->rows == 1 && t->indent == indent + 1 && counts_up(t->values, t->columns, 1);
}

/* A spreadsheet's #DIV/0! or #N/A is a cell to complain of, not a comment. */
static void cut_comment(char *line)
{
    char *mark = strchr(line, '#');
    if (!mark)
        return;
    const size_t capitals = strspn(mark + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (capitals == 0 || strspn(mark + 1 + capitals, "/!?") == 0)
        *mark = '\0';
}

static pel_status read_line(table *t, char *text, size_t line, pel_error *err)
{
    cut_comment(text);
    text += strspn(text, " ");
    if (*text == '%')
        return PEL_OK;
    for (size_t length = strlen(text); length && strchr(" \t", text[length - 1]);)
        text[--length] = '\0';
    const bool opens_a_matrix = strchr(text, '[') && !strchr(text, ']'); /* As "k = [1 2 1" does. */
    if (strncmp(text, "0,", 2) == 0 && text[2] && !text[2 + strspn(text + 2, "0123456789")])
        t->lone_fractions++;
    char **cells = t->cells;
    const size_t count = split(cells, text);
    if (count > MAX_COLUMNS)
        return pel_fail(err, PEL_ERR_LIMIT, "line %zu is past the limit of %d columns", line, MAX_COLUMNS);
    if (count == 0)
        return PEL_OK;
    size_t indent = 0;
    while (indent + 1 < count && !*cells[indent])
        indent++;

    if (first_row_is_heading(t, indent)) {
        t->headed = true;
        t->heading_indent = t->indent;
        t->rows = 0;
    }
    /* A line that is mostly numbers is a row, so that a slip of the finger is reported and not skipped. */
    if (2 * count_numbers(t, count) > count - indent || is_digit(*cells[indent]))
        return add_row(t, count, indent, line, err);
    if (opens_a_matrix)
        return pel_fail(err, PEL_ERR_FORMAT,
                        "line %zu: write the matrix alone, with nothing before its first [", line);
    if (t->rows == 0) {
        t->headed = true;
        t->heading_indent = indent;
    } else if (!t->end_line) {
        t->end_line = line;
    }
    return PEL_OK;
}

static pel_status read_lines(table *t, char *text, pel_error *err)
{
    for (size_t line = 1; text; line++) {
        if (line > MAX_LINES)
            return pel_fail(err, PEL_ERR_LIMIT, "the table is past the limit of %d lines", MAX_LINES);
        if (read_line(t, strsep(&text, "\n"), line, err))
            return err->status;
    }
    if (t->rows == 0)
        return pel_fail(err, PEL_ERR_FORMAT, NO_TABLE);
    if (t->rows > 2 && t->lone_fractions == t->rows)
        return pel_fail(err, PEL_ERR_FORMAT,
                        "line %zu: the comma may mark decimals or part two columns; write 0.25, or 0 25",
                        t->first_line);
    if (t->doubtful_line && !t->decimal_commas)
        return pel_fail(err, PEL_ERR_FORMAT,
                        "line %zu: the comma may mark decimals or thousands; write 1.25 or 1250, not 1,250",
                        t->doubtful_line);
    return PEL_OK;
}

/* Numbers that label the rows or the columns must not end up in a kernel. Under headings they are plain to
 * see. Without, they show when the table would be square but for them. */
static pel_status copy_without_labels(pel_image *image, const table *t, pel_error *err)
{
    const float *values = t->values;
    const bool row_numbers = t->columns > 1 && counts_up(values, t->rows, t->columns);
    if (t->rows == t->columns + 1 && t->columns > 2 && counts_up(values, t->columns, 1))
        return pel_fail(err, PEL_ERR_FORMAT,
                        "line %zu may be column numbers; remove it, or if it is not, save the table as .npy",
                        t->first_line);
    if (row_numbers && t->columns == t->rows + 1 && t->rows > 2 && !t->headed)
        return pel_fail(
            err, PEL_ERR_FORMAT,
            "the first column may be row numbers; remove it, or if it is not, save the table as .npy");

    const bool blank_corner = t->heading_indent == t->indent + 1;
    const size_t skip = row_numbers && t->headed && (blank_corner || t->columns == t->rows + 1);
    *image = (pel_image){.height = t->rows, .width = t->columns - skip, .channels = 1};
    if (pel_image_allocate(image, err))
        return err->status;
    for (size_t y = 0; y < t->rows; y++)
        memcpy(image->data + y * image->width, values + y * t->columns + skip, image->width * sizeof(float));
    return PEL_OK;
}

static pel_status read_text(pel_image *image, table *t, char *text, pel_error *err)
{
    make_plain(text);
    return read_lines(t, text, err) ? err->status : copy_without_labels(image, t, err);
}

pel_status table_decode(pel_image *image, const void *bytes, size_t size, pel_error *err)
{
    *image = (pel_image){0};
    if (size > TABLE_MAX_BYTES)
        return pel_fail(err, PEL_ERR_LIMIT, "a text table may have at most %d MB", TABLE_MAX_BYTES >> 20);
    char *text = calloc(size + size / 2 + 1, 1);
    table t = {.values = calloc(size / 2 + 1, sizeof(float)), /* A number takes a digit and a separator. */
               .cells = calloc(MAX_COLUMNS + 1, sizeof(char *)),
               .numbers = newlocale(LC_ALL_MASK, "C", NULL)};
    pel_status status;
    if (!text || !t.values || !t.cells || !t.numbers)
        status = pel_fail(err, PEL_ERR_MEMORY, "the table does not fit in memory");
    else if (!to_utf8(text, bytes, size))
        status = pel_fail(err, PEL_ERR_FORMAT, NO_TABLE);
    else
        status = read_text(image, &t, text, err);
    if (t.numbers)
        freelocale(t.numbers);
    free(t.cells);
    free(t.values);
    free(text);
    return status;
}
