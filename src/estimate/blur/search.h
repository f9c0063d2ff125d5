/* Finding a blur from the picture alone. */
#ifndef PEL_ESTIMATE_BLUR_SEARCH_H
#define PEL_ESTIMATE_BLUR_SEARCH_H

#include "pellucid/options.h"
#include "priors/prior.h"

/* How far a kernel may reach from its middle, and the least side of a picture. */
enum { PEL_BLUR_REACH = 75, PEL_BLUR_LEAST_PICTURE = 48 };

/* The vectors are on the host. */
typedef struct pel_blur_question {
    pel_vec image;        /* On [-1, 1], with its holes filled smoothly. */
    pel_vec known;        /* One plane: 1 for data and 0 for a hole. No data: there is none. */
    double sigma;         /* Of the white noise. It need only be about right. */
    pel_light light;      /* What the blur acted on, if that is known. */
    pel_blur_kind family; /* A Gaussian, a disk, a line, or PEL_BLUR_AUTO for any blur. */
    const pel_prior *prior;
    bool may_turn, may_have_lamps;
} pel_blur_question;

typedef enum pel_blur_outcome {
    PEL_BLUR_FOUND,
    PEL_BLUR_ABSENT,   /* The picture is sharp where it has most detail. */
    PEL_BLUR_OUTSHONE, /* Likewise, but most of that detail is lamps, whose streaks would look sharp too. */
    PEL_BLUR_ELUSIVE,  /* No blur that was tried explains the picture. */
} pel_blur_outcome;

typedef struct pel_blur_answer {
    pel_blur_outcome outcome;
    pel_blur blur;  /* A shape, or only the kind PEL_BLUR_KERNEL or PEL_BLUR_NONE. */
    pel_vec kernel; /* Of that first kind. Its centre of mass is within its middle pixel. */
    pel_vec motion; /* In its place, if the camera turned. See operators/turn.h. */
    bool streak;    /* The kernel is a lamp's streak, in linear light. */
} pel_blur_answer;

pel_blur_answer pel_search_blur(const pel_blur_question *question);

#endif
