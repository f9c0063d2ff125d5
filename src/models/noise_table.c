#include "models/noise_table.h"

#include <math.h>

/* abar at a share u of the way (Nichol and Dhariwal 2021, eq. 17). */
static double cosine_abar(double u)
{
    return pow(cos((u + 0.008) / 1.008 * M_PI_2), 2);
}

double pel_beta(pel_betas kind, int t, int steps, double first, double last)
{
    const double u = (double)t / (steps - 1);
    switch (kind) {
    case PEL_BETAS_SCALED_LINEAR:
        return pow(sqrt(first) + u * (sqrt(last) - sqrt(first)), 2);
    case PEL_BETAS_COSINE:
        return fmin(1 - cosine_abar((t + 1.) / steps) / cosine_abar((double)t / steps), 0.999);
    case PEL_BETAS_SIGMOID:
        return first + (last - first) / (1 + exp(6 - 12 * u));
    default:
        return first + u * (last - first);
    }
}

bool pel_noise_table_append(pel_noise_table *table, double beta)
{
    const double before = table->steps ? table->tau[table->steps - 1] : 0;
    const double tau = sqrt((before * before + beta) / (1 - beta));
    if (table->steps == PEL_MAX_NOISE_STEPS || !(before < tau && tau < INFINITY))
        return false;
    table->tau[table->steps++] = tau;
    return true;
}

double pel_noise_time(const pel_noise_table *table, double tau)
{
    int t = 0;
    while (t + 2 < table->steps && table->tau[t + 1] < tau)
        t++;
    return t + log(tau / table->tau[t]) / log(table->tau[t + 1] / table->tau[t]);
}
