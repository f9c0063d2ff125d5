#include "commands/arguments.h"
#include "commands/commands.h"
#include "formats/codecs.h"
#include "hub/hub.h"

#include <stdio.h>

int cli_info(int argc, char **argv)
{
    const char *json = NULL;
    const cli_syntax syntax = {
        "info [OPTIONS]\n\nShow the version, the instruction set, the devices and the priors.",
        .flags = (const cli_flag[]){{"json", NULL, "print one line of JSON", .text = &json}, {0}},
    };
    if (cli_parse(&syntax, argc, argv).file_count)
        cli_misuse("info takes no files");

    g_autofree char *threads = g_strdup_printf("%zu", pel_default_threads()), *priors = cli_prior_names();
    char gpu[512];
    g_autofree char *devices = pel_describe_gpu(gpu, sizeof gpu) ? g_strdup_printf("cpu; %s", gpu)
                                                                 : g_strdup_printf("cpu (no GPU: %s)", gpu);
    const char *const facts[][2] = {
        {"version", pel_version()}, {"kernels", pel_net_kernels()},
        {"threads", threads},       {"devices", devices},
        {"priors", priors},         {"libvips", cli_codec_version()},
    };
    json_t *line = json ? json_object() : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++) {
        if (json)
            json_object_set_new(line, facts[i][0], cli_json_text(facts[i][1]));
        else
            printf("%-10s%s\n", facts[i][0], facts[i][1]);
    }
    if (json)
        cli_json_print(line);
    return CLI_DONE;
}
