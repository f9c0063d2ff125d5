/* World coordinates under a crop and a change of scale. The keywords are those of the FITS standard (section
 * 8), the SIP convention, IRAF and the Digitized Sky Survey. TPV, TNX and ZPX distortions act after the
 * linear step, and need no change. */
#include "formats/fits_common.h"

#include <math.h>
#include <stdio.h>

static bool has(fitsfile *fits, const char *key)
{
    return !fits_read_card(fits, key, (char[FLEN_CARD]){""}, &(int){0});
}

/* value = gain * value + shift. A keyword that is absent has the value `usual`, or stays absent if that is
 * NaN. */
static void map(fitsfile *fits, const char *key, double gain, double shift, double usual, int *status)
{
    enum { ALL_DIGITS = -17 };
    const double old = cli_fits_number_of(fits, key, usual), new = gain *old + shift;
    if (isfinite(new) && new != old)
        fits_update_key_dbl(fits, key, new, ALL_DIGITS, NULL, status);
}

static void move_position(fitsfile *fits, const char *key, const cli_fits_move *move, int axis, double usual,
                          int *status)
{
    map(fits, key, move->zoom, 0.5 - (0.5 + move->cut[axis - 1]) * move->zoom, usual, status);
}

/* Such as CRPIX2A. `version` is "", or the letter of an alternative system. */
#define KEY(stem, axis, version) key_of((char[FLEN_KEYWORD]){""}, stem, axis, version)

static const char *key_of(char *key, const char *stem, int axis, const char *version)
{
    snprintf(key, FLEN_KEYWORD, "%s%d%s", stem, axis, version);
    return key;
}

static bool has_either_axis(fitsfile *fits, const char *stem, const char *version)
{
    return has(fits, KEY(stem, 1, version)) || has(fits, KEY(stem, 2, version));
}

static void move_system(fitsfile *fits, const cli_fits_move *move, const char *version, int *status)
{
    const bool matrix = has_either_axis(fits, "CD1_", version) || has_either_axis(fits, "CD2_", version);
    if (!matrix && !has_either_axis(fits, "CRPIX", version) && !has_either_axis(fits, "CRVAL", version) &&
        !has_either_axis(fits, "CDELT", version))
        return;
    for (int axis = 1; axis <= 2; axis++) {
        move_position(fits, KEY("CRPIX", axis, version), move, axis, 0, status);
        map(fits, KEY("CDELT", axis, version), 1 / move->zoom, 0, matrix ? NAN : 1, status);
    }
}

/* IRAF's way from the detector's pixels to the image's: image = LTM physical + LTV. */
static void move_physical_system(fitsfile *fits, const cli_fits_move *move, int *status)
{
    if (!has_either_axis(fits, "LTV", "") && !has(fits, "LTM1_1"))
        return;
    for (int axis = 1; axis <= 2; axis++) {
        move_position(fits, KEY("LTV", axis, ""), move, axis, 0, status);
        map(fits, KEY("LTM1_", axis, ""), move->zoom, 0, axis == 1 ? 1 : NAN, status);
        map(fits, KEY("LTM2_", axis, ""), move->zoom, 0, axis == 2 ? 1 : NAN, status);
    }
}

static bool matches(const char *pattern, const char *key)
{
    return g_regex_match_simple(pattern, key, G_REGEX_RAW, 0);
}

/* The power of the zoom by which a keyword's value is multiplied. */
static double power_for(const char *key)
{
    /* SIP adds A_p_q u^p v^q to the pixel offset u. */
    if (matches("^[AB]P?_\\d+_\\d+$", key))
        return 1 - g_ascii_strtod(strchr(key, '_') + 1, NULL) - g_ascii_strtod(strrchr(key, '_') + 1, NULL);
    if (matches("^(CD\\d_[12][A-Z]?|CD00\\d00[12]|[XY]PIX(EL)?SZ|PI?XSCAL[E12]?|PIXSIZE[12]?|SECPIX[12]?)$",
                key))
        return -1;
    if (matches("^PIXAR_(SR|A2)$", key))
        return -2;
    return matches("^([AB]_DMAX|CPERR[12]|D2IMERR[12])$", key) ? 1 : 0;
}

static GPtrArray *list_keys(fitsfile *fits, int *status)
{
    GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    int count = 0;
    fits_get_hdrspace(fits, &count, NULL, status);
    char card[FLEN_CARD];
    for (int i = 1; i <= count && !fits_read_record(fits, i, card, status); i++) {
        g_autofree char *key = g_strndup(card, MIN(strcspn(card, " ="), 8));
        if (!g_hash_table_contains(seen, key)) {
            g_hash_table_add(seen, key);
            g_ptr_array_add(keys, g_steal_pointer(&key));
        }
    }
    return keys;
}

void cli_fits_move_coordinates(fitsfile *fits, const cli_fits_move *move, int *status)
{
    g_autoptr(GPtrArray) keys = list_keys(fits, status);
    for (size_t i = 0; i < keys->len; i++) {
        const char *key = keys->pdata[i];
        if (power_for(key) != 0)
            map(fits, key, pow(move->zoom, power_for(key)), 0, NAN, status);
        else if (matches("^(DATA|TRIM|BIAS)SEC$", key)) /* Parts of the frame that was read out. */
            fits_delete_key(fits, key, &(int){0});
    }
    move_system(fits, move, "", status);
    for (char version[] = "A"; *version <= 'Z'; ++*version)
        move_system(fits, move, version, status);
    move_physical_system(fits, move, status);
    for (int axis = 1; axis <= 2; axis++) /* The corner's place on a scanned plate, in pixels. */
        map(fits, KEY("CNPIX", axis, ""), move->zoom, move->zoom * move->cut[axis - 1], NAN, status);
}

void cli_fits_move_lookup_table(fitsfile *fits, const cli_fits_move *move, int *status)
{
    for (int axis = 1; axis <= 2; axis++) {
        move_position(fits, KEY("CRVAL", axis, ""), move, axis, 0, status);
        map(fits, KEY("CDELT", axis, ""), move->zoom, 0, 1, status);
    }
}
