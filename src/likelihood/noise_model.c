#include "likelihood/noise_model.h"

#include <math.h>

static const double LEVEL = 2. / 255; /* One step of an 8-bit file. */

enum { MIDDLE = 2, HIGHEST = PEL_FREQUENCIES - 1, LAST_KNOT = PEL_KNOTS - 1 };

double pel_noise_position(const pel_noise_model *m, double value)
{
    return LAST_KNOT * sqrt(fmin(fmax((value - m->low) / m->span, 0), 1));
}

double pel_noise_at(const pel_noise_model *m, unsigned channel, double value)
{
    const double position = pel_noise_position(m, value), left = fmin(floor(position), LAST_KNOT - 1);
    const double *knot = &m->curve[channel][(int)left];
    return knot[0] + (position - left) * (knot[1] - knot[0]);
}

/* It grows only as the root of the step, since ever more coefficients are smaller than that. */
double pel_noise_of_jpeg(const pel_noise_model *m)
{
    return 0.8 * sqrt(m->jpeg[0] * LEVEL);
}

double pel_noise_total(const pel_noise_model *m)
{
    return hypot(m->typical, pel_noise_of_jpeg(m));
}

/* Of the sensor's noise in one channel. */
static double amplitude_at(const pel_noise_model *m, int frequency)
{
    return m->typical *
           sqrt((exp(2 * m->spectrum[0][frequency]) + 2 * exp(2 * m->spectrum[1][frequency])) / 3);
}

double pel_noise_equivalent(const pel_noise_model *m)
{
    return hypot(amplitude_at(m, MIDDLE), pel_noise_of_jpeg(m));
}

double pel_noise_correlation(const pel_noise_model *m)
{
    return m->typical > 0 ? fmax(1 - pow(amplitude_at(m, HIGHEST) / pel_noise_equivalent(m), 2), 0) : 0;
}

void pel_noise_scale(pel_noise_model *m, double factor)
{
    m->typical *= factor;
    for (int c = 0; c < 3; c++)
        for (int k = 0; k < PEL_KNOTS; k++)
            m->curve[c][k] *= factor;
}

pel_hint pel_noise_hint(const pel_noise_model *m, double centre, double contrast)
{
    pel_hint hint = {0};
    if (m->typical == 0)
        return hint;
    for (int i = 0; i < 2; i++) {
        for (int f = 0; f < PEL_FREQUENCIES; f++)
            hint.traits.spectrum[i][f] = (float)m->spectrum[i][f] / 2;
        hint.traits.jpeg[i] = (float)fmin(pel_jpeg_strength(m->jpeg[i] / contrast), 2);
    }
    hint.traits.subsampled = m->subsampled;
    hint.traits.jpeg_share = (float)(1 - m->typical / pel_noise_total(m));
    for (unsigned c = 0; c < 3; c++) {
        for (int k = 0; k < PEL_KNOTS; k++) {
            const double value = centre + contrast * (2 * pow((double)k / LAST_KNOT, 2) - 1);
            hint.curve[c][k] = (float)fmin(pel_noise_at(m, c, value) / m->typical - 1, 3);
        }
    }
    return hint;
}

/* The geometric mean over the coefficients that pictures use: those with 1 <= u + v <= 7. */
double pel_jpeg_step(const uint16_t table[64])
{
    double sum = 0, count = 0;
    for (int i = 1; i < 64; i++) {
        if (i / 8 + i % 8 > 7)
            continue;
        if (!table[i])
            return 0;
        sum += log(table[i]);
        count++;
    }
    return exp(sum / count) * LEVEL;
}

double pel_jpeg_strength(double step)
{
    return log1p(step / (4 * LEVEL)) / 2;
}

double pel_jpeg_step_of(double strength)
{
    return 4 * LEVEL * expm1(2 * strength);
}
