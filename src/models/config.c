#include "models/config.h"

#include "models/formats.h"

#include <math.h>
#include <string.h>

json_t *pel_parse_object(pel_weights *w, const char *json, size_t size, const char *source)
{
    if (size > PEL_MAX_HEADER_BYTES) {
        pel_weights_fail(w, PEL_ERR_LIMIT, "%s is over %d MB", source, PEL_MAX_HEADER_BYTES >> 20);
        return NULL;
    }
    json_error_t error;
    json_t *object = json_loadb(json, size, JSON_REJECT_DUPLICATES, &error);
    if (json_is_object(object))
        return object;
    if (object)
        pel_weights_fail(w, PEL_ERR_FORMAT, "%s is not a JSON object", source);
    else if (!error.text[0] || json_error_code(&error) == json_error_out_of_memory)
        pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for %s", source);
    else
        pel_weights_fail(w, PEL_ERR_FORMAT, "%s is not valid JSON: %s (line %d)", source, error.text,
                         error.line);
    json_decref(object);
    return NULL;
}

/* Returns the new fields, which the caller owns. */
static json_t *merge(pel_weights *w, const char *json, size_t size, const char *source)
{
    static const char byte_order_mark[3] = "\xef\xbb\xbf"; /* Some editors add one. */
    const size_t skip = size >= 3 && memcmp(json, byte_order_mark, 3) == 0 ? 3 : 0;
    json_t *fields = pel_parse_object(w, json + skip, size - skip, source);
    if (fields && json_object_update(w->settings, fields))
        pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for %s", source);
    return fields;
}

void pel_config_add(pel_weights *w, const char *json, size_t size, const char *source)
{
    json_decref(merge(w, json, size, source));
}

void pel_config_override(pel_weights *w, const char *json)
{
    json_decref(w->unread_overrides);
    w->unread_overrides = merge(w, json, strlen(json), "the prior's config");
}

void pel_config_require_overrides_read(pel_weights *w)
{
    if (json_object_size(w->unread_overrides))
        pel_weights_fail(w, PEL_ERR_ARGUMENT, "this kind of prior has no setting \"%s\"",
                         json_object_iter_key(json_object_iter(w->unread_overrides)));
}

const json_t *pel_config_field(pel_weights *w, const char *key)
{
    json_object_del(w->unread_overrides, key);
    return json_object_get(w->settings, key);
}

static const json_t *stated(pel_weights *w, const char *key)
{
    const json_t *field = pel_config_field(w, key);
    return json_is_null(field) ? NULL : field;
}

const char *pel_config_text(pel_weights *w, const char *key, const char *fallback)
{
    const json_t *field = stated(w, key);
    if (field && !json_is_string(field))
        pel_weights_fail(w, PEL_ERR_FORMAT, "the setting \"%s\" must be text", key);
    return json_is_string(field) ? json_string_value(field) : fallback;
}

/* A number, or true as 1 and false as 0, or the text of one of those; otherwise NaN. */
static double numeric(const json_t *field)
{
    /* Unlike strtod, Jansson reads "0.5" in any locale. */
    json_t *parsed =
        json_is_string(field) ? json_loads(json_string_value(field), JSON_DECODE_ANY, NULL) : NULL;
    field = parsed ? parsed : field;
    const double value = json_is_number(field)    ? json_number_value(field)
                         : json_is_boolean(field) ? (double)json_is_true(field)
                                                  : NAN;
    json_decref(parsed);
    return value;
}

double pel_config_number(pel_weights *w, const char *key, double fallback, double low, double high)
{
    const json_t *field = stated(w, key);
    if (!field)
        return fallback;
    const double value = numeric(field);
    if (low <= value && value <= high)
        return value;
    pel_weights_fail(w, PEL_ERR_FORMAT, "the setting \"%s\" must be a number from %g to %g", key, low, high);
    return fallback;
}

int pel_config_integer(pel_weights *w, const char *key, int fallback, int low, int high)
{
    const double value = pel_config_number(w, key, fallback, low, high);
    if (value != floor(value))
        pel_weights_fail(w, PEL_ERR_FORMAT, "the setting \"%s\" must be a whole number", key);
    return (int)value;
}

bool pel_config_flag(pel_weights *w, const char *key, bool fallback)
{
    const json_t *field = stated(w, key);
    const double value = field ? numeric(field) : fallback;
    if (value != 0 && value != 1)
        pel_weights_fail(w, PEL_ERR_FORMAT, "the setting \"%s\" must be true or false", key);
    return value == 1;
}

int pel_config_choice(pel_weights *w, const char *key, const char *choices)
{
    const char *text = pel_config_text(w, key, NULL);
    if (!text)
        return 0;
    const char *choice = choices;
    for (int index = 0; *choice; index++) {
        const size_t length = strcspn(choice, ",");
        if (strlen(text) == length && strncmp(choice, text, length) == 0)
            return index;
        choice += length + strspn(choice + length, ", ");
    }
    pel_weights_fail(w, PEL_ERR_UNSUPPORTED, "the setting \"%s\" is \"%.60s\"; supported: %s", key, text,
                     choices);
    return 0;
}
