/* The U-Net of ADM (Dhariwal and Nichol 2021), under the names of OpenAI's guided-diffusion, which DPS and
 * deepinv share. A checkpoint holds no settings. The defaults are those of every unconditional release. */
#include "models/unet.h"

static const pel_unet_names NAMES = {
    .embed = {"time_embed.0", "time_embed.2"},
    .stem = "input_blocks.0.0",
    .head_norm = "out.0",
    .head = "out.2",
    .norm1 = "in_layers.0",
    .conv1 = "in_layers.2",
    .projection = "emb_layers.1",
    .norm2 = "out_layers.0",
    .conv2 = "out_layers.3",
    .shortcut = "skip_connection",
};

typedef struct adm {
    pel_unet u;
    int head_width, head_count; /* The count decides if the width is -1. */
    bool new_order;
} adm;

static bool has(const adm *a, pel_name layer, const char *part)
{
    return pel_weights_has(a->u.w, "%s.%s.weight", layer.text, part);
}

/* The rows of `qkv` run head by head (q, k, v, q, k, v, ...) or, in the new order, as q, q, ..., k, k, ... */
static void attention(adm *a, pel_name layer)
{
    const int c = pel_unet_width(&a->u), d = a->head_width > 0 ? a->head_width : c / a->head_count;
    const pel_norm norm = pel_unet_norm(&a->u, c, pel_name_of("%s.norm", layer.text));
    const pel_dense all = pel_unet_dense(&a->u, 3 * c, c, pel_name_of("%s.qkv", layer.text));
    pel_unet_heads heads = {.width = d, .stride = a->new_order ? d : 3 * d};
    for (size_t part = 0; part < 3 && all.bias && d <= c; part++) {
        const size_t row = part * (size_t)(a->new_order ? c : d);
        heads.qkv[part] = (pel_dense){.weight = all.weight + row * (size_t)c, .bias = all.bias + row};
    }
    pel_unet_attention(&a->u, norm, &heads, pel_name_of("%s.proj_out", layer.text));
}

/* A residual block and any attention after it. */
static void block(adm *a, pel_value skip, const char *side, int i)
{
    pel_unet_residual(&a->u, skip, PEL_SAME_SIZE, pel_name_of("%s.%d.0", side, i));
    const pel_name next = pel_name_of("%s.%d.1", side, i);
    if (has(a, next, "qkv"))
        attention(a, next);
}

/* The layer of an output block that doubles the size, or an empty name. */
static pel_name upsampler(const adm *a, int i)
{
    for (int position = 1; position <= 2; position++) {
        const pel_name layer = pel_name_of("output_blocks.%d.%d", i, position);
        if (has(a, layer, NAMES.conv1) || has(a, layer, "conv"))
            return layer;
    }
    return (pel_name){""};
}

/* A halving block has the same tensors as a plain one, so only the decoder shows where the levels end. */
static void encoder(adm *a, int blocks, int per_level)
{
    for (int i = 1; i < blocks; i++) {
        const pel_name layer = pel_name_of("input_blocks.%d.0", i);
        if (i % per_level)
            block(a, PEL_NO_VALUE, "input_blocks", i);
        else if (has(a, layer, "op"))
            pel_unet_down(&a->u, PEL_PAD_BOTH, pel_name_of("%s.op", layer.text));
        else
            pel_unet_residual(&a->u, PEL_NO_VALUE, PEL_DOWN2, layer);
        pel_unet_push(&a->u);
    }
}

static void decoder(adm *a, int blocks, int per_level)
{
    for (int i = 0; i < blocks; i++) {
        block(a, pel_unet_pop(&a->u), "output_blocks", i);
        if ((i + 1) % per_level || i + 1 == blocks)
            continue;
        const pel_name layer = upsampler(a, i);
        if (!layer.text[0])
            pel_weights_fail(a->u.w, PEL_ERR_FORMAT, "\"output_blocks.%d\" lacks its upsampling layer", i);
        else if (has(a, layer, "conv"))
            pel_unet_up(&a->u, pel_name_of("%s.conv", layer.text));
        else
            pel_unet_residual(&a->u, PEL_NO_VALUE, PEL_UP2, layer);
    }
}

static void read_time_settings(pel_unet *u)
{
    const int steps = pel_config_integer(u->w, "diffusion_steps", 1000, 21, PEL_MAX_NOISE_STEPS);
    const bool cosine = pel_config_choice(u->w, "noise_schedule", "linear, cosine");
    pel_unet_schedule(u, cosine ? PEL_BETAS_COSINE : PEL_BETAS_LINEAR, steps, 0.1 / steps, 20. / steps);
    u->time->cosines_first = true;
    if (pel_config_flag(u->w, "rescale_timesteps", false))
        u->time->time_scale = 1000. / steps;
    if (pel_config_flag(u->w, "predict_xstart", false))
        u->time->prediction = PEL_PREDICTS_IMAGE;
}

void pel_build_adm(pel_model *model, pel_weights *w)
{
    if (pel_weights_has(w, "label_emb.weight"))
        pel_weights_fail(
            w, PEL_ERR_UNSUPPORTED,
            "tensor \"label_emb.weight\" marks a class-conditional model; a prior must be unconditional");
    adm a = {.new_order = pel_config_flag(w, "use_new_attention_order", false)};
    a.head_count = pel_config_integer(w, "num_heads", 1, 1, 1024);
    a.head_width =
        pel_config_integer(w, "num_head_channels", pel_config_field(w, "num_heads") ? -1 : 64, -1, 1 << 14);
    if (!pel_unet_begin(&a.u, model, &NAMES))
        return;
    read_time_settings(&a.u);

    int blocks = 1, per_level = 1;
    while (blocks <= PEL_UNET_MAX_BLOCKS && has(&a, pel_name_of("output_blocks.%d.0", blocks), NAMES.conv1))
        blocks++;
    while (per_level < blocks && !upsampler(&a, per_level - 1).text[0])
        per_level++;
    const int levels = blocks / per_level;
    if (blocks % per_level || levels > PEL_UNET_MAX_LEVELS)
        pel_weights_fail(w, PEL_ERR_FORMAT, "the %d \"output_blocks\" do not make up to %d levels of %d",
                         blocks, PEL_UNET_MAX_LEVELS, per_level);
    if (!pel_weights_ok(w))
        return;
    /* OpenAI's networks halve the image until it is 8 pixels wide. */
    model->training_h = model->training_w =
        pel_config_integer(w, "image_size", 4 << levels, 1, PEL_UNET_MAX_SIDE);

    encoder(&a, blocks, per_level);
    pel_unet_residual(&a.u, PEL_NO_VALUE, PEL_SAME_SIZE, pel_name_of("middle_block.0"));
    attention(&a, pel_name_of("middle_block.1"));
    pel_unet_residual(&a.u, PEL_NO_VALUE, PEL_SAME_SIZE, pel_name_of("middle_block.2"));
    const int decoder_heads = pel_config_integer(w, "num_heads_upsample", -1, -1, 1024);
    a.head_count = decoder_heads > 0 ? decoder_heads : a.head_count;
    decoder(&a, blocks, per_level);
    pel_unet_end(&a.u);
}
