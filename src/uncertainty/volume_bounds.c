#include "uncertainty/volume_bounds.h"
pel_vec pel_volume_error(pel_vec x, pel_vec blurred, pel_vec kernel, const pel_photons *photons,
                         double background, double dispersion, double level)
{
    (void)blurred;
    (void)kernel;
    (void)photons;
    (void)background;
    (void)dispersion;
    (void)level;
    pel_run_fail(x.run, PEL_ERR_UNSUPPORTED, "a volume has no bounds");
    return x;
}
