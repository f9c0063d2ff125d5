/* Whatever is accepted as a calibration must give widths that are numbers. */
#include "uncertainty/calibration.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    pel_calibration *calibration;
    if (pel_calibration_parse(&calibration, (const char *)bytes, size, NULL))
        return 0;
    pel_strip features[PEL_FEATURES] = {0}, quantiles[PEL_OUTPUTS], log_reach;
    for (size_t i = 0; i < PEL_STRIP; i++)
        features[i % PEL_FEATURES].at[i] = (float)i / 2 - 16;
    pel_model_predict(quantiles, &calibration->model, features);
    /* One of another method opens, but gives no bounds. */
    for (size_t side = 0; side < PEL_SIDES && calibration->method == PEL_CALIBRATED_METHOD; side++) {
        pel_reach_at_score(&log_reach, quantiles + side * PEL_QUANTILES,
                           pel_calibrated_score(calibration, 0.9, side));
        for (size_t i = 0; i < PEL_STRIP; i++)
            assert(!isnan(log_reach.at[i]));
    }
    pel_calibration_free(calibration);
    return 0;
}
