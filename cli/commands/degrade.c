#include "batch/batch.h"
#include "commands/commands.h"

int cli_degrade(int argc, char **argv)
{
    cli_batch batch = {.restoring = false};
    const cli_syntax syntax = {
        "degrade IN... -o OUT [OPTIONS]\n\n"
        "Simulate a measurement: blur, shrink, mask and add noise, in that order. --blur also takes\n"
        "random-shake and random-turn. Saved as .npy, the result is neither rounded nor clipped.",
        "  pellucid degrade photo.png --blur gaussian:3 --noise 0.025 -o blurred.png\n"
        "  pellucid degrade photo.png --blur random-shake --seed 7 --save-kernel psf.npy -o shaken.png\n"
        "  pellucid degrade photo.png --blur disk:5 --camera -o defocused.jpg\n",
        (const cli_flag[]){CLI_BATCH_FLAGS(batch), {0}},
        PEL_SETTINGS_DEGRADE,
    };
    batch.args = cli_parse(&syntax, argc, argv);
    return cli_batch_run(&batch);
}
