/* The survey without cmocka, for a cross-compiler that has only libc. */
#include <stdio.h>
#include <string.h>

#include "net/net.h"
#include "net/specimen.h"
#include "net/survey.h"

int main(void)
{
    const int count = SPECIMEN_DESIGNS + 40, misses = survey_kernels(0, count);
    printf("%s: %d misses in %d networks\n", pel_net_kernels(), misses, count);
    return misses || strcmp(pel_net_kernels(), "neon") != 0;
}
