#include "models/lpips.h"

static pel_value layer(pel_graph *g, pel_weights *w, pel_value x, int index, pel_conv conv)
{
    const pel_feed feed = {.x = x, .act = x == PEL_INPUT ? PEL_LINEAR : PEL_RELU};
    return pel_weights_conv(w, g, feed, conv, (pel_tail){0}, "features.%d", index);
}

static pel_value tap(pel_graph *g, pel_value x)
{
    pel_graph_output(g, x);
    return x;
}

/* ReLU and a maximum commute, so the next layer's ReLU serves for the one before the pool. */
static pel_value pool(pel_graph *g, pel_value x, int size)
{
    return pel_graph_max_pool(g, (pel_feed){.x = x}, size, 2);
}

static void build_alexnet(pel_graph *g, pel_weights *w)
{
    const pel_conv stem = {.channels = 64, .size = 11, .stride = 4, .padding = PEL_PAD_TWO};
    pel_value x = tap(g, layer(g, w, PEL_INPUT, 0, stem));
    x = tap(g, layer(g, w, pool(g, x, 3), 3, (pel_conv){.channels = 192, .size = 5}));
    x = tap(g, layer(g, w, pool(g, x, 3), 6, (pel_conv){.channels = 384, .size = 3}));
    x = tap(g, layer(g, w, x, 8, (pel_conv){.channels = 256, .size = 3}));
    tap(g, layer(g, w, x, 10, (pel_conv){.channels = 256, .size = 3}));
}

static void build_vgg(pel_graph *g, pel_weights *w)
{
    static const int widths[PEL_LPIPS_LAYERS] = {64, 128, 256, 512, 512};
    pel_value x = PEL_INPUT;
    for (int stage = 0, index = 0; stage < PEL_LPIPS_LAYERS; stage++, index++) {
        x = stage ? pool(g, x, 2) : x;
        for (int i = 0; i < (stage < 2 ? 2 : 3); i++, index += 2) /* Each ReLU and pool has an index too. */
            x = layer(g, w, x, index, (pel_conv){.channels = widths[stage], .size = 3});
        tap(g, x);
    }
}

pel_backbone pel_build_backbone(pel_graph *g, pel_weights *w)
{
    if (!pel_weights_select(w, "features.10.weight"))
        pel_weights_fail(w, PEL_ERR_FORMAT, "it holds neither torchvision's AlexNet nor its VGG-16");
    const bool alexnet = pel_weights_dim(w, 2, "features.0.weight") == 11;
    (alexnet ? build_alexnet : build_vgg)(g, w);
    return alexnet ? (pel_backbone){"alex", 31, 64. / 16 + 192. / 64 + (384. + 256 + 256) / 256}
                   : (pel_backbone){"vgg", 16, 64 + 128. / 4 + 256. / 16 + 512. / 64 + 512. / 256};
}
