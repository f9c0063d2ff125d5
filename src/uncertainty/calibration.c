#include "uncertainty/calibration.h"

#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static const char FORMAT[] = "pellucid-calibration";
enum { VERSION = 2, LARGEST_FILE = 1 << 20 };

/* The log-odds of the levels that pel_quantile_levels stand for: ln 1, ln 9 and ln 99. */
static const float KNOTS[PEL_QUANTILES] = {0, 2.19722458F, 4.59511985F};

/* A table holds its level over all pictures together, and so fails in half of them. A measurement is used
 * alone, and gets this many times the odds. */
static const double MEASUREMENT_ODDS = 2;

pel_options_text pel_describe_sampling(const pel_sampling *sampling)
{
    pel_options options = pel_default_options();
    options.sampling = *sampling;
    options.sampling.seed = 0;
    return pel_options_describe(&options, NULL);
}

float pel_error_score(const float quantiles[PEL_QUANTILES], float log_error)
{
    const size_t side = log_error < quantiles[1] ? 0 : 2;
    return KNOTS[1] +
           (log_error - quantiles[1]) * (KNOTS[side] - KNOTS[1]) / (quantiles[side] - quantiles[1]);
}

float pel_calibrated_score(const pel_calibration *calibration, double level, bool measurement)
{
    const double odds = level / (1 - level) * (measurement ? MEASUREMENT_ODDS : 1);
    const double place = fmin(fmax(2 * (log(odds) - PEL_TABLE_FIRST), 0), PEL_TABLE_SIZE - 1.001);
    const float *below =
        (measurement ? calibration->measurement_scores : calibration->scores) + (size_t)place;
    return below[0] + (float)(place - floor(place)) * (below[1] - below[0]);
}

void pel_reach_at_score(pel_strip *log_reach, const pel_strip quantiles[PEL_QUANTILES], float score)
{
    const size_t side = score < KNOTS[1] ? 0 : 2;
    const float share = (score - KNOTS[1]) / (KNOTS[side] - KNOTS[1]);
    for (size_t i = 0; i < PEL_STRIP; i++)
        log_reach->at[i] = quantiles[1].at[i] + share * (quantiles[side].at[i] - quantiles[1].at[i]);
}

/* ---- The stored form. ---- */

typedef struct table {
    const char *name;
    size_t offset, count;
} table;

static const table TABLES[] = {
    {"least", offsetof(pel_calibration, model.least), PEL_FEATURES},
    {"most", offsetof(pel_calibration, model.most), PEL_FEATURES},
    {"weights", offsetof(pel_calibration, model.weights), PEL_MODEL_WEIGHTS},
    {"scores", offsetof(pel_calibration, scores), PEL_TABLE_SIZE},
    {"measurement_scores", offsetof(pel_calibration, measurement_scores), PEL_TABLE_SIZE},
};

pel_status pel_calibration_seal(pel_calibration **out, const pel_calibration *fitted, pel_error *err)
{
    char prior[17];
    snprintf(prior, sizeof prior, "%016" PRIx64, fitted->fingerprint);
    json_t *root = json_pack("{s:s, s:i, s:i, s:s, s:s}", "format", FORMAT, "version", VERSION, "method",
                             PEL_CALIBRATED_METHOD, "prior", prior, "sampling", fitted->sampling.text);
    for (size_t t = 0; t < PEL_COUNT(TABLES); t++) {
        const float *values = (const float *)((const char *)fitted + TABLES[t].offset);
        json_t *array = json_array();
        for (size_t i = 0; i < TABLES[t].count; i++)
            json_array_append_new(array, json_real(values[i]));
        json_object_set_new(root, TABLES[t].name, array);
    }
    char *text = json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(5));
    json_decref(root);
    *out = NULL;
    const pel_status status = text ? pel_calibration_parse(out, text, strlen(text), err)
                                   : pel_fail(err, PEL_ERR_MEMORY, "out of memory for the calibration");
    free(text);
    return status;
}

/* No fit comes near the limit, under which the model's arithmetic stays finite. */
static bool read_table(pel_calibration *c, const json_t *root, table t)
{
    const json_t *array = json_object_get(root, t.name);
    float *values = (float *)((char *)c + t.offset);
    for (size_t i = 0; i < t.count; i++) {
        const json_t *number = json_array_get(array, i);
        if (!json_is_number(number) || fabs(json_number_value(number)) > 1e4)
            return false;
        values[i] = (float)json_number_value(number);
    }
    return json_array_size(array) == t.count;
}

static pel_status read_fields(pel_calibration *c, json_t *root, pel_error *err)
{
    const char *format, *prior, *sampling;
    json_int_t version;
    if (json_unpack(root, "{s:s, s:I}", "format", &format, "version", &version) ||
        strcmp(format, FORMAT) != 0)
        return pel_blame(err, "calibration", PEL_ERR_FORMAT,
                         "this is not a calibration; 'pellucid calibrate' makes one");
    if (version < 1 || version > VERSION)
        return pel_blame(err, "calibration", PEL_ERR_FORMAT,
                         "the calibration has version %lld, and Pellucid %s reads up to version %d",
                         (long long)version, pel_version(), VERSION);
    if (json_unpack(root, "{s:s, s:s}", "prior", &prior, "sampling", &sampling) || strlen(prior) != 16 ||
        strspn(prior, "0123456789abcdef") != 16 || strlen(sampling) >= sizeof c->sampling.text)
        return pel_blame(err, "calibration", PEL_ERR_FORMAT,
                         "the calibration's \"prior\" or \"sampling\" is damaged");
    c->fingerprint = strtoull(prior, NULL, 16);
    snprintf(c->sampling.text, sizeof c->sampling.text, "%s", sampling);
    c->method = version == 1 ? 1 : json_integer_value(json_object_get(root, "method"));
    if (c->method < 1)
        return pel_blame(err, "calibration", PEL_ERR_FORMAT, "the calibration's \"method\" is damaged");
    if (c->method != PEL_CALIBRATED_METHOD) /* Its tables are of other features. */
        return PEL_OK;
    for (size_t t = 0; t < PEL_COUNT(TABLES); t++)
        if (!read_table(c, root, TABLES[t]))
            return pel_blame(err, "calibration", PEL_ERR_FORMAT, "the calibration's \"%s\" is damaged",
                             TABLES[t].name);
    for (size_t k = 1; k < PEL_TABLE_SIZE; k++)
        if (c->scores[k] < c->scores[k - 1] || c->measurement_scores[k] < c->measurement_scores[k - 1])
            return pel_blame(err, "calibration", PEL_ERR_FORMAT,
                             "the calibration's \"scores\" are out of order");
    return PEL_OK;
}

pel_status pel_calibration_parse(pel_calibration **out, const char *text, size_t size, pel_error *err)
{
    *out = NULL;
    if (size > LARGEST_FILE)
        return pel_blame(err, "calibration", PEL_ERR_FORMAT, "this is too large to be a calibration");
    pel_calibration *c = pel_alloc_zeroed(1, sizeof *c + size + 1);
    if (!c)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the calibration");
    c->text = memcpy(c + 1, text, size);

    json_error_t cause;
    json_t *root = json_loadb(text, size, 0, &cause);
    const pel_status status = root ? read_fields(c, root, err)
                                   : pel_blame(err, "calibration", PEL_ERR_FORMAT,
                                               "this is not a calibration, which is JSON: %s", cause.text);
    json_decref(root);
    if (status == PEL_OK)
        *out = c;
    else
        pel_free(c);
    return status;
}

pel_status pel_calibration_load(pel_calibration **out, const char *path, pel_error *err)
{
    *out = NULL;
    char *text = pel_alloc(LARGEST_FILE + 1, 1);
    if (!text)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the calibration");
    FILE *file = fopen(path, "rbe");
    const size_t size = file ? fread(text, 1, LARGEST_FILE + 1, file) : 0;
    pel_error cause;
    const pel_status status = !file || ferror(file) ? pel_fail(&cause, PEL_ERR_FILE, "%s", strerror(errno))
                                                    : pel_calibration_parse(out, text, size, &cause);
    if (file)
        fclose(file);
    pel_free(text);
    return status == PEL_OK ? PEL_OK
                            : pel_blame(err, "calibration", status, "%.250s: %s", path, cause.message);
}

const char *pel_calibration_text(const pel_calibration *calibration)
{
    return calibration->text;
}

void pel_calibration_free(pel_calibration *calibration)
{
    pel_free(calibration);
}
