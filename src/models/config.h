/* What tensors cannot tell: a safetensors file's metadata, the JSON files beside it and the caller's
 * overrides, as one set of fields in which the last source wins.
 *
 * A getter returns `fallback` for a field that is absent or null. For a wrong one it also fails
 * the weights. */
#ifndef PEL_MODELS_CONFIG_H
#define PEL_MODELS_CONFIG_H

#include "models/weights.h"

/* Adds the fields of a JSON object. `source` names it in messages. */
void pel_config_add(pel_weights *w, const char *json, size_t size, const char *source);

/* The same for the caller's overrides, which pel_config_require_overrides_read holds to account: a misspelt
 * one would otherwise give a wrong picture in silence. */
void pel_config_override(pel_weights *w, const char *json);
void pel_config_require_overrides_read(pel_weights *w);

/* The field itself, which may be JSON's null, or NULL if it is absent. */
const struct json_t *pel_config_field(pel_weights *w, const char *key);

/* Lasts until the weights are closed. */
const char *pel_config_text(pel_weights *w, const char *key, const char *fallback);

/* Numbers and flags may be written as text, since metadata holds nothing else. */
double pel_config_number(pel_weights *w, const char *key, double fallback, double low, double high);
int pel_config_integer(pel_weights *w, const char *key, int fallback, int low, int high);
bool pel_config_flag(pel_weights *w, const char *key, bool fallback);

/* The field's place in a list such as "linear, cosine". The first is the fallback. */
int pel_config_choice(pel_weights *w, const char *key, const char *choices);

#endif
