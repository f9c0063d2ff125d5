/* Whatever is accepted as a calibration must give widths that are numbers. */
#include "uncertainty/calibration.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    pel_calibration *calibration;
    if (pel_calibration_parse(&calibration, (const char *)bytes, size, NULL))
        return 0;
    pel_strip features[PEL_FEATURES] = {0}, quantiles[PEL_QUANTILES], log_odds, log_width;
    for (size_t i = 0; i < PEL_STRIP; i++)
        features[i % PEL_FEATURES].at[i] = log_odds.at[i] = (float)i / 2 - 16;
    pel_model_predict(quantiles, &calibration->model, features);
    pel_calibrated_quantile(&log_width, calibration, quantiles, &log_odds);
    for (size_t i = 0; i < PEL_STRIP; i++)
        assert(!isnan(log_width.at[i]));
    pel_calibration_free(calibration);
    return 0;
}
