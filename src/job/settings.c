#include "pellucid/settings.h"

#include "base/error.h"
#include "job/setting_text.h"
#include "samplers/methods.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

pel_options pel_default_options(void)
{
    return (pel_options){
        .problem = {.blur.size = PEL_AUTO,
                    .scale = 1,
                    .noise = PEL_AUTO,
                    .photons = {PEL_AUTO, PEL_AUTO, PEL_AUTO},
                    .black = PEL_AUTO,
                    .white = PEL_AUTO},
        .sampling = {.correctors = -1, .zeta = PEL_AUTO, .tau_c = PEL_AUTO, .eta = PEL_AUTO},
        .extras.level = 0.9,
        .strength = 1,
    };
}

/* The type of a setting's field, and how it is written. */
typedef enum kind {
    SWITCH, /* bool */
    CHOICE, /* An enumeration, by the names in `choices`. */
    NUMBER, /* double from `least` to `most` */
    SIZE,   /* size_t, likewise */
    LONG,   /* long, likewise */
    SEED,   /* uint64_t */
    RANGE,  /* The doubles `black` and `white` of a pel_problem. */
    RECT,   /* pel_rect */
    BLUR,   /* pel_blur */
    GRID,   /* pel_grid */
    VOXEL,  /* pel_voxel */
} kind;

typedef struct entry {
    pel_setting setting;
    size_t offset; /* Into pel_options, or into pel_prior_options. */
    double least, most;
    const char *const *choices;
    const char *expected; /* For error messages, where the limits or the choices do not say it. */
    kind kind;
    bool incidental; /* It does not decide the result. */
} entry;

#define IN(field, its_kind) .offset = offsetof(pel_options, field), .kind = (its_kind)
#define IN_PRIOR(field, its_kind) .offset = offsetof(pel_prior_options, field), .kind = (its_kind)
#define ONE_OF(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

enum {
    PROBLEM = PEL_SETTINGS_PROBLEM | PEL_SETTINGS_DEGRADE,
    DEGRADE = PEL_SETTINGS_DEGRADE,
    SAMPLING = PEL_SETTINGS_SAMPLING,
    PRIOR = PEL_SETTINGS_PRIOR,
    EXTRAS = PEL_SETTINGS_EXTRAS,
};

/* Numbers, ranges and crops that may be left open also take "auto". */
// clang-format off
static const entry table[] = {
    {{"blur", "KERNEL", "auto finds the shake or defocus; or gaussian:SD, disk:RADIUS, line:LENGTH,DEGREES, "
      "where auto in place of the numbers fits them; or a microscope, widefield:NA,NM,INDEX or "
      "confocal:NA,NM,INDEX; or a kernel file", PROBLEM},
     IN(problem.blur, BLUR),
     .expected = "auto; gaussian:SD, disk:RADIUS or line:LENGTH,DEGREES with a size above 0, or one of those "
                 "as in disk:auto; or widefield:NA,NM,INDEX or confocal:NA,NM,INDEX "
                 "(or random-shake or random-turn, to simulate)"},
    {{"blur-grid", "CxR", "the kernel file is a mosaic of C columns and R rows of kernels, each for the centre "
      "of its part of the picture", PROBLEM},
     IN(problem.blur_grid, GRID), .expected = "COLUMNSxROWS, such as 5x3, each from 1 to 64; or none"},
    {{"voxel", "XY,Z", "the size of a voxel in micrometres, where the file does not say", PROBLEM},
     IN(problem.voxel, VOXEL), .expected = "XY,Z, or XY for a plane: sizes in micrometres, such as 0.1,0.25"},
    {{"scale", "N", "enlarge N times, or in a simulation shrink N times (bicubic)", PROBLEM},
     IN(problem.scale, SIZE), .least = 1, .most = PEL_MAX_SCALE},
    {{"noise", "SD", "white noise, as a fraction of full scale, such as 0.02 or 5/255", PROBLEM},
     IN(problem.noise, NUMBER), .most = 1,
     .expected = "a fraction of full scale from 0 to 1, such as 0.02, or 5/255 for 5 levels of 255"},
    {{"gain", "G", "photon noise: the file's units per photon", PROBLEM},
     IN(problem.photons.gain, NUMBER), .least = FLT_MIN, .most = FLT_MAX, .expected = "a number above 0"},
    {{"offset", "V", "photon noise: the value of a pixel without light", PROBLEM},
     IN(problem.photons.offset, NUMBER), .least = -FLT_MAX, .most = FLT_MAX, .expected = "a number"},
    {{"read-noise", "SD", "photon noise: the sensor's own noise, in the file's units", PROBLEM},
     IN(problem.photons.read_noise, NUMBER), .most = FLT_MAX, .expected = "a number from 0 up"},
    {{"channels", "KIND", "rgb (the colours of one picture), separate (a measurement each) or auto",
      PEL_SETTINGS_PROBLEM},
     IN(problem.channels, CHOICE), ONE_OF("auto", "rgb", "separate")},
    {{"boundary", "KIND", "what lies outside the frame, for blur: unknown, periodic or mirror", PROBLEM},
     IN(problem.boundary, CHOICE), ONE_OF("auto", "unknown", "periodic", "mirror")},
    {{"light", "KIND", "linear for a camera's blur, stored for a blur that software applied to the file's "
      "values, or auto", PROBLEM},
     IN(problem.light, CHOICE), ONE_OF("auto", "linear", "stored")},
    {{"range", "LO,HI", "the values that mean black and full scale; found from the data if not given", PROBLEM},
     IN(problem, RANGE), .expected = "LO,HI: two numbers, the smaller one first"},
    {{"crop", "X,Y,W,H", "take only this part of the input, to try settings quickly", PROBLEM},
     IN(problem.crop, RECT), .expected = "X,Y,W,H: four whole numbers, with a width and height above 0"},
    {{"camera", NULL, "simulate a camera: blur in linear light, mosaic, sensor noise, clipping, JPEG", DEGRADE},
     IN(problem.camera, SWITCH)},

    {{"strength", "S", "from 0 to 2 (default 1); below 1 keeps more of the input's grain and softness", SAMPLING},
     IN(strength, NUMBER), .most = 2, .expected = "a number from 0 to 2"},
    {{"preset", "NAME", "fast (the default), or paper: Algorithm 1 as published", SAMPLING},
     IN(sampling.preset, CHOICE), ONE_OF("fast", "paper")},
    {{"method", "NAME", "imex (the default), dps, diffpir, ddrm, red-diff, mgps, daps, "
      "richardson-lucy, or an ablation: sc0, sc, vm0, vm, nc, pc", SAMPLING},
     IN(sampling.method, CHOICE), .choices = pel_method_names},
    {{"calls", "N", "how many times the prior's network runs; fewer are faster", SAMPLING},
     IN(sampling.calls, LONG), .least = 1, .most = PEL_MAX_CALLS},
    {{"iterations", "N", "of richardson-lucy (default 30)", SAMPLING},
     IN(sampling.iterations, SIZE), .most = PEL_MAX_CALLS},
    {{"correctors", "N", "Algorithm 1: how many of the calls are corrector steps", SAMPLING},
     IN(sampling.correctors, LONG), .most = PEL_MAX_CALLS},
    {{"zeta", "Z", "Algorithm 1: exploration; 0 is the probability-flow ODE, 1 the reverse SDE", SAMPLING},
     IN(sampling.zeta, NUMBER), .most = FLT_MAX, .expected = "a number from 0 up"},
    {{"tau-c", "T", "Algorithm 1: continuation; inf turns it off", SAMPLING},
     IN(sampling.tau_c, NUMBER), .least = FLT_MIN, .most = INFINITY, .expected = "a number above 0, or inf"},
    {{"eta", "E", "Algorithm 1: the corrector's step size", SAMPLING},
     IN(sampling.eta, NUMBER), .most = FLT_MAX, .expected = "a number from 0 up"},
    {{"direct", NULL, "Algorithm 1: direct backward Euler, with the noise inside the solve", SAMPLING},
     IN(sampling.direct, SWITCH)},
    {{"seed", "N", "for the random numbers (default 0)", SAMPLING | DEGRADE},
     IN(sampling.seed, SEED), .expected = "a whole number from 0 to 2^64 - 1"},
    {{"threads", "N", "default: one per core; never changes the result", SAMPLING | DEGRADE},
     IN(threads, SIZE), .most = PEL_MAX_THREADS, .incidental = true},

    {{"precision", "KIND", "fast (the default), or exact: float32 throughout", PRIOR},
     IN_PRIOR(precision, CHOICE), ONE_OF("fast", "exact")},
    {{"device", "NAME", "auto (the default), cpu or cuda", PRIOR},
     IN_PRIOR(device, CHOICE), ONE_OF("auto", "cpu", "cuda")},

    {{"level", "P", "the share of true values that the bounds hold (default 0.9)", EXTRAS},
     IN(extras.level, NUMBER), .least = FLT_MIN, .most = 1 - DBL_EPSILON,
     .expected = "a share between 0 and 1, such as 0.9"},
    {{"samples", "N", "also make N different plausible images, numbered", EXTRAS},
     IN(extras.samples, SIZE), .most = PEL_MAX_SAMPLES},
};
// clang-format on

_Static_assert(sizeof(pel_method) == sizeof(unsigned), "CHOICE handles enumerations as unsigned");

const pel_setting *pel_setting_at(size_t index)
{
    return index < PEL_COUNT(table) ? &table[index].setting : NULL;
}

static bool same_name(const char *ours, const char *given)
{
    for (; *ours; ours++, given++)
        if (*given != *ours && !(*given == '_' && *ours == '-'))
            return false;
    return *given == '\0';
}

static const entry *find(const char *name)
{
    for (size_t i = 0; i < PEL_COUNT(table); i++)
        if (same_name(table[i].setting.name, name))
            return &table[i];
    return NULL;
}

const pel_setting *pel_setting_find(const char *name)
{
    const entry *e = find(name);
    return e ? &e->setting : NULL;
}

static bool is_for_prior(const entry *e)
{
    return e->setting.groups & PEL_SETTINGS_PRIOR;
}

/* ---- From text ---- */

static bool parse_choice(unsigned *choice, const char *const *names, const char *text)
{
    for (*choice = 0; names[*choice]; ++*choice)
        if (same_name(names[*choice], text))
            return true;
    return false;
}

static bool parse_count(void *field, const entry *e, const char *text)
{
    uint64_t count;
    if (!pel_whole_parse(&count, text) || (double)count < e->least || (double)count > e->most)
        return false;
    if (e->kind == SIZE)
        *(size_t *)field = count;
    else
        *(long *)field = (long)count;
    return true;
}

static bool parse_range(pel_problem *problem, const char *text)
{
    double ends[2];
    if (!pel_numbers_parse(ends, 2, text))
        return false;
    problem->black = ends[0];
    problem->white = ends[1];
    return -FLT_MAX <= ends[0] && ends[0] < ends[1] && ends[1] <= FLT_MAX;
}

static bool parse_rect(pel_rect *rect, const char *text)
{
    double n[4];
    if (!pel_numbers_parse(n, 4, text))
        return false;
    for (size_t i = 0; i < 4; i++)
        if (n[i] != floor(n[i]) || n[i] < (i < 2 ? 0 : 1) || n[i] > PEL_MAX_PIXELS)
            return false;
    *rect = (pel_rect){(size_t)n[0], (size_t)n[1], (size_t)n[2], (size_t)n[3]};
    return true;
}

/* Python's pairs come with a comma. */
static bool parse_grid(pel_grid *grid, const char *text)
{
    *grid = (pel_grid){0};
    if (strcmp(text, "none") == 0)
        return true;
    pel_setting_text pair;
    const size_t first = strcspn(text, "x,");
    double n[2];
    if (!text[first] || (size_t)snprintf(pair.text, sizeof pair.text, "%s", text) >= sizeof pair.text)
        return false;
    pair.text[first] = ',';
    if (!pel_numbers_parse(n, 2, pair.text))
        return false;
    for (size_t i = 0; i < 2; i++)
        if (n[i] != floor(n[i]) || n[i] < 1 || n[i] > PEL_MAX_GRID_SIDE)
            return false;
    *grid = (pel_grid){(size_t)n[0], (size_t)n[1]};
    return true;
}

static bool parse_voxel(pel_voxel *voxel, const char *text)
{
    double sizes[2] = {0};
    const bool deep = strchr(text, ',');
    const bool numbers = pel_numbers_parse(sizes, 1 + deep, text);
    *voxel = (pel_voxel){sizes[0], sizes[1]};
    return numbers && sizes[0] > 0 && sizes[deep] > 0 && isfinite(sizes[0] + sizes[1]);
}

/* May spoil the field when it fails. */
static bool parse(void *field, const entry *e, const char *text)
{
    switch (e->kind) {
    case SWITCH:
        *(bool *)field = strcmp(text, "true") == 0;
        return *(bool *)field || strcmp(text, "false") == 0;
    case CHOICE:
        return parse_choice(field, e->choices, text);
    case NUMBER:
        return pel_numbers_parse(field, 1, text) && *(double *)field >= e->least &&
               *(double *)field <= e->most;
    case SIZE:
    case LONG:
        return parse_count(field, e, text);
    case SEED:
        return pel_whole_parse(field, text);
    case RANGE:
        return parse_range(field, text);
    case RECT:
        return parse_rect(field, text);
    case BLUR:
        return pel_blur_parse(field, text);
    case GRID:
        return parse_grid(field, text);
    case VOXEL:
        return parse_voxel(field, text);
    }
    return false;
}

/* Whether `text` is "auto" and the setting can be left open, which it then is. */
static bool parse_auto(void *field, const entry *e, const char *text)
{
    if (strcmp(text, "auto") != 0 || is_for_prior(e))
        return false;
    const pel_options defaults = pel_default_options();
    const void *usual = (const char *)&defaults + e->offset;
    if (e->kind == NUMBER)
        *(double *)field = *(const double *)usual;
    else if (e->kind == LONG)
        *(long *)field = *(const long *)usual;
    else if (e->kind == RANGE)
        ((pel_problem *)field)->black = ((pel_problem *)field)->white = PEL_AUTO;
    else if (e->kind == RECT)
        *(pel_rect *)field = (pel_rect){0};
    else if (e->kind == VOXEL)
        *(pel_voxel *)field = (pel_voxel){0};
    else
        return false;
    return true;
}

static void append(char *text, size_t size, const char *separator, const char *word)
{
    const size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", used ? separator : "", word);
}

static pel_status refuse(const entry *e, const char *text, pel_error *err)
{
    char expected[256] = "";
    if (e->expected)
        append(expected, sizeof expected, "", e->expected);
    else if (e->kind == SWITCH)
        append(expected, sizeof expected, "", "true or false");
    else if (e->kind == CHOICE)
        for (const char *const *choice = e->choices; *choice; choice++)
            append(expected, sizeof expected, choice[1] ? ", " : " or ", *choice);
    else
        snprintf(expected, sizeof expected, "a whole number from %.0f to %.0f", e->least, e->most);
    return pel_blame(err, e->setting.name, PEL_ERR_ARGUMENT, "%s must be %s, not '%.100s'", e->setting.name,
                     expected, text);
}

static pel_status set(void *object, bool for_prior, const char *name, const char *text, pel_error *err)
{
    const entry *e = find(name);
    if (!e)
        return pel_fail(err, PEL_ERR_ARGUMENT, "%.100s is not the name of a setting", name);
    if (is_for_prior(e) != for_prior)
        return pel_blame(err, e->setting.name, PEL_ERR_ARGUMENT, "%s is %sa setting for loading the prior",
                         e->setting.name, for_prior ? "not " : "");
    if (!text)
        text = e->kind == SWITCH ? "true" : "";
    void *field = (char *)object + e->offset;
    return parse_auto(field, e, text) || parse(field, e, text) ? PEL_OK : refuse(e, text, err);
}

pel_status pel_options_set(pel_options *options, const char *name, const char *text, pel_error *err)
{
    pel_options changed = *options;
    const pel_status status = set(&changed, false, name, text, err);
    if (status == PEL_OK)
        *options = changed;
    return status;
}

pel_status pel_prior_options_set(pel_prior_options *options, const char *name, const char *text,
                                 pel_error *err)
{
    pel_prior_options changed = *options;
    const pel_status status = set(&changed, true, name, text, err);
    if (status == PEL_OK)
        *options = changed;
    return status;
}

/* ---- To text ---- */

static pel_setting_text word(const char *text)
{
    return pel_numbers_format(text, NULL, 0);
}

/* The numbers, if the setting is not left open. */
static pel_setting_text numbers_if(bool given, const double *numbers, size_t count)
{
    return given ? pel_numbers_format("", numbers, count) : word("auto");
}

static pel_setting_text format_choice(unsigned choice, const char *const *names)
{
    while (*names && choice--)
        names++;
    return word(*names ? *names : "");
}

static pel_setting_text format(const void *object, const entry *e)
{
    const void *field = (const char *)object + e->offset;
    pel_setting_text out = {""};
    switch (e->kind) {
    case SWITCH:
        return word(*(const bool *)field ? "true" : "false");
    case CHOICE:
        return format_choice(*(const unsigned *)field, e->choices);
    case NUMBER:
        return numbers_if(!isnan(*(const double *)field), field, 1);
    case SIZE:
        return numbers_if(true, &(double){(double)*(const size_t *)field}, 1);
    case LONG: {
        const double count = (double)*(const long *)field;
        return numbers_if(count >= e->least, &count, 1);
    }
    case SEED:
        snprintf(out.text, sizeof out.text, "%" PRIu64, *(const uint64_t *)field);
        return out;
    case RANGE: {
        const pel_problem *p = field;
        return numbers_if(!isnan(p->black + p->white), (const double[]){p->black, p->white}, 2);
    }
    case RECT: {
        const pel_rect *r = field;
        const double n[] = {(double)r->x, (double)r->y, (double)r->width, (double)r->height};
        return numbers_if(r->width > 0, n, 4);
    }
    case BLUR:
        return pel_blur_format(field);
    case GRID: {
        const pel_grid *grid = field;
        snprintf(out.text, sizeof out.text, "%zux%zu", grid->columns, grid->rows);
        return grid->columns ? out : word("none");
    }
    case VOXEL: {
        const pel_voxel *v = field;
        return numbers_if(v->xy > 0, (const double[]){v->xy, v->z}, v->z > 0 ? 2 : 1);
    }
    }
    return out;
}

pel_setting_text pel_options_get(const pel_options *options, const char *name)
{
    const entry *e = find(name);
    return e && !is_for_prior(e) ? format(options, e) : word("");
}

pel_options_text pel_options_describe(const pel_options *options, const pel_prior_options *prior_options)
{
    const pel_options defaults = pel_default_options();
    const pel_prior_options prior_defaults = {0};
    if (!prior_options)
        prior_options = &prior_defaults;

    pel_options_text out = {""};
    for (const entry *e = table; e < table + PEL_COUNT(table); e++) {
        const pel_setting_text value = is_for_prior(e) ? format(prior_options, e) : format(options, e);
        const pel_setting_text usual = is_for_prior(e) ? format(&prior_defaults, e) : format(&defaults, e);
        if (e->incidental || !value.text[0] || strcmp(value.text, usual.text) == 0)
            continue;
        append(out.text, sizeof out.text, " ", "--");
        append(out.text, sizeof out.text, "", e->setting.name);
        if (e->kind != SWITCH)
            append(out.text, sizeof out.text, " ", value.text);
    }
    return out;
}
