#include "lpips.h"

#include "messages.h"

pel_status cli_lpips_load(pel_lpips **out, const cli_lpips_files *files, pel_error *err)
{
    *out = NULL;
    if (!files->heads != !files->backbone)
        cli_misuse("--lpips and --lpips-backbone go together");
    return files->heads ? pel_lpips_load(out, files->backbone, files->heads, err) : PEL_OK;
}
