/* The photon transfer curve: the variance of a picture's values against their mean. */
#ifndef PEL_ESTIMATE_TRANSFER_H
#define PEL_ESTIMATE_TRANSFER_H

#include "estimate/noise.h"

/* If a grey picture's noise rises with its brightness, and its blocks lie on a line, puts that line into
 * `noise`. At a few photons or fewer, it is far more exact than a network that expects Gaussian noise. A
 * `measurement` that is flat may show the line by the skew of its noise. */
void pel_refine_photon_line(pel_noise *noise, pel_vec image, pel_vec known, bool measurement);

#endif
