/* The zeros of a blur, place by place. They are ripples in the logarithm of a window's spectrum, and so dips
 * in its transform, the cepstrum. An even smear leaves one dip at its own length and direction (Cannon 1976).
 */
#ifndef PEL_ESTIMATE_BLUR_ECHOES_H
#define PEL_ESTIMATE_BLUR_ECHOES_H

#include "estimate/blur/view.h"
#include "operators/turn.h"

typedef struct pel_echoes {
    pel_vec cepstra; /* A plane for each window, with lag 0 in its corner, times the window's weight. */
    pel_offset *at;
    float *weights;             /* The share of each window's spectrum that stands out from the noise. */
    const unsigned char *rings; /* Of each lag. */
    double side;                /* Of a window, as an offset. */
} pel_echoes;

/* Of a photo whose sides have at least PEL_LEAST_ECHO_SIDE pixels. */
enum { PEL_LEAST_ECHO_SIDE = 160 };
pel_echoes pel_echoes_of(const pel_photo *photo);

/* What windows in opposite parts of the picture have in common, over what neighbours have. */
double pel_echoes_alike(const pel_echoes *echoes);

/* How well a motion, or a kernel, matches them. Chance gives about 1. */
double pel_match_echoes(const pel_echoes *echoes, pel_vec motion);

/* Shares the time among the poses that a motion has, so that it matches better. Returns how well. */
double pel_balance_motion(pel_vec motion, const pel_echoes *echoes);

/* The motion at an even speed that matches best. No data if that hardly rolls. */
pel_vec pel_steady_turn(const pel_echoes *echoes);

#endif
