#include "pellucid/types.h"

const char *pel_version(void)
{
    return PEL_VERSION;
}
