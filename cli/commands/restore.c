#include "batch/batch.h"
#include "commands/commands.h"

int cli_restore(int argc, char **argv)
{
    cli_batch batch = {.restoring = true};
    const char **to = batch.destinations;
    const cli_flag flags[] = {
        CLI_BATCH_FLAGS(batch),
        {"variance", "FILE",
         "the noise variance of each value, in the input's units (default: a FITS file's own)",
         .text = &batch.variance_path},
        {"report", "FILE.html", "one page to compare before and after, with the errors and the verdict",
         .text = &to[CLI_REPORT]},
        {"residual", "FILE", "save what the result leaves unexplained: y - A x", .text = &to[CLI_RESIDUAL]},
        {"lower", "FILE", "save a lower bound on each value", .text = &to[CLI_LOWER]},
        {"upper", "FILE", "save an upper bound on each value", .text = &to[CLI_UPPER]},
        {"calibration", "FILE", "for the bounds, from 'pellucid calibrate' (default: the prior's own)",
         .text = &batch.calibration_path},
        {0},
    };
    const cli_syntax syntax = {
        "restore IN... -o OUT [OPTIONS]\n\n"
        "Sharpen, enlarge, fill in or denoise images. Say what happened to them with --blur, --scale and\n"
        "--mask; with none of these the job is denoising. The noise is estimated unless you state it.",
        "  pellucid restore shaken.jpg --blur auto -o sharp.jpg\n"
        "  pellucid restore photo.png --blur psf.png -o sharp.png\n"
        "  pellucid restore defocused.jpg --blur disk:auto -o sharp.png --report sharp.html\n"
        "  pellucid restore defocused.jpg --blur disk:6 --crop 900,600,400,400 -o trial.png\n"
        "  pellucid restore scan.tif --mask scratches.png -o clean.tif\n"
        "  pellucid restore cells.tif --blur gaussian:2 -o out.tif --lower lo.tif --upper hi.tif\n"
        "  pellucid restore stack.ome.tif --blur widefield:1.45,461,1.512 -o sharp.ome.tif\n"
        "  pellucid restore small/*.png --scale 2 -o large/\n",
        flags,
        PEL_SETTINGS_PROBLEM | PEL_SETTINGS_SAMPLING | PEL_SETTINGS_PRIOR | PEL_SETTINGS_EXTRAS,
    };
    batch.args = cli_parse(&syntax, argc, argv);
    const pel_blur_kind blur = batch.args.options.problem.blur.kind;
    if (blur == PEL_BLUR_SHAKE || blur == PEL_BLUR_TURN)
        cli_misuse("--blur %s is for degrade; save its kernel there with --save-kernel, and name that",
                   pel_options_get(&batch.args.options, "blur").text);
    return cli_batch_run(&batch);
}
