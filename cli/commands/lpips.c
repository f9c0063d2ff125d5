#include "commands/lpips.h"

#include "hub/hub.h"
#include "terminal/messages.h"

pel_status cli_lpips_load(pel_lpips **out, const cli_lpips_files *files, pel_error *err)
{
    *out = NULL;
    if (!files->heads) {
        if (files->backbone)
            cli_misuse("--lpips-backbone needs --lpips too");
        return PEL_OK;
    }
    if (!g_file_test(files->heads, G_FILE_TEST_IS_REGULAR)) /* Before a download of 550 MB. */
        return pel_fail(err, PEL_ERR_FILE,
                        "--lpips: there is no file %s; it takes vgg.pth or alex.pth, from the folder "
                        "weights/v0.1 of the lpips package",
                        files->heads);
    g_autofree char *downloaded = NULL;
    if (!files->backbone && cli_hub_file(&downloaded, pel_lpips_hub_file(), "--lpips-backbone", err))
        return err->status;
    return pel_lpips_load(out, downloaded ? downloaded : files->backbone, files->heads, err);
}
