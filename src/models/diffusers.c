/* diffusers' UNet2DModel. The tensors give its structure. config.json and scheduler_config.json give the
 * rest, with the library's own defaults for absent fields. */
#include "models/unet.h"

#include <jansson.h>
#include <math.h>
#include <string.h>

static const pel_unet_names NAMES = {
    .embed = {"time_embedding.linear_1", "time_embedding.linear_2"},
    .stem = "conv_in",
    .head_norm = "conv_norm_out",
    .head = "conv_out",
    .norm1 = "norm1",
    .conv1 = "conv1",
    .projection = "time_emb_proj",
    .norm2 = "norm2",
    .conv2 = "conv2",
    .shortcut = "conv_shortcut",
};

static bool has(const pel_unet *u, pel_name layer, const char *part)
{
    return pel_weights_has(u->w, "%s.%s.weight", layer.text, part);
}

/* Adds the layer if the file has it. Only the middle one can lack its normalisation. */
static void attention(pel_unet *u, pel_name layer, bool normalised)
{
    static const char *const current[] = {"to_q", "to_k", "to_v", "to_out.0"};
    static const char *const before_0_17[] = {"query", "key", "value", "proj_attn"};
    const char *const *parts = has(u, layer, before_0_17[0]) ? before_0_17 : current;
    if (!has(u, layer, parts[0]))
        return;

    const int c = pel_unet_width(u);
    const bool one_head =
        json_is_null(pel_config_field(u->w, "attention_head_dim")); /* Unlike an absent field. */
    const int d = one_head ? c : pel_config_integer(u->w, "attention_head_dim", 8, 1, 1 << 14);
    pel_unet_heads heads = {.width = d, .stride = d};
    for (int i = 0; i < 3; i++)
        heads.qkv[i] = pel_unet_dense(u, c, c, pel_name_of("%s.%s", layer.text, parts[i]));
    const pel_norm norm =
        normalised ? pel_unet_norm(u, c, pel_name_of("%s.group_norm", layer.text)) : (pel_norm){0};
    pel_unet_attention(u, norm, &heads, pel_name_of("%s.%s", layer.text, parts[3]));
}

static bool has_block(const pel_unet *u, const char *side, int level, int i)
{
    return pel_weights_ok(u->w) && has(u, pel_name_of("%s.%d.resnets.%d", side, level, i), NAMES.conv1);
}

static void block(pel_unet *u, pel_value skip, const char *side, int level, int i)
{
    pel_unet_residual(u, skip, PEL_SAME_SIZE, pel_name_of("%s.%d.resnets.%d", side, level, i));
    attention(u, pel_name_of("%s.%d.attentions.%d", side, level, i), true);
}

static void encoder(pel_unet *u, int levels)
{
    const bool padded = pel_config_integer(u->w, "downsample_padding", 1, 0, 1);
    for (int level = 0; level < levels; level++) {
        for (int i = 0; has_block(u, "down_blocks", level, i); i++) {
            block(u, PEL_NO_VALUE, "down_blocks", level, i);
            pel_unet_push(u);
        }
        if (level + 1 == levels)
            return;
        const pel_name layer = pel_name_of("down_blocks.%d.downsamplers.0", level);
        if (has(u, layer, NAMES.conv1))
            pel_unet_residual(u, PEL_NO_VALUE, PEL_DOWN2, layer);
        else
            pel_unet_down(u, padded ? PEL_PAD_BOTH : PEL_PAD_END, pel_name_of("%s.conv", layer.text));
        pel_unet_push(u);
    }
}

static void middle(pel_unet *u)
{
    if (!has(u, pel_name_of("mid_block.resnets.0"), NAMES.conv1))
        return;
    const int groups = u->groups;
    u->gain = (float)(1 / pel_config_number(u->w, "mid_block_scale_factor", 1, 1e-3, 1e3));
    pel_unet_residual(u, PEL_NO_VALUE, PEL_SAME_SIZE, pel_name_of("mid_block.resnets.0"));
    u->groups = pel_config_integer(u->w, "attn_norm_num_groups", groups, 1, 1 << 14);
    const pel_name layer = pel_name_of("mid_block.attentions.0");
    attention(u, layer, has(u, layer, "group_norm"));
    u->groups = groups;
    pel_unet_residual(u, PEL_NO_VALUE, PEL_SAME_SIZE, pel_name_of("mid_block.resnets.1"));
    u->gain = 1;
}

static void decoder(pel_unet *u, int levels)
{
    for (int level = 0; level < levels; level++) {
        for (int i = 0; has_block(u, "up_blocks", level, i); i++)
            block(u, pel_unet_pop(u), "up_blocks", level, i);
        if (level + 1 == levels)
            return;
        const pel_name layer = pel_name_of("up_blocks.%d.upsamplers.0", level);
        if (has(u, layer, NAMES.conv1))
            pel_unet_residual(u, PEL_NO_VALUE, PEL_UP2, layer);
        else
            pel_unet_up(u, pel_name_of("%s.conv", layer.text));
    }
}

static void read_listed_betas(pel_unet *u, const json_t *betas)
{
    bool valid = json_array_size(betas) >= 2;
    for (size_t t = 0; valid && t < json_array_size(betas); t++)
        valid = pel_noise_table_append(&u->time->table, json_number_value(json_array_get(betas, t)));
    if (!valid)
        pel_weights_fail(u->w, PEL_ERR_FORMAT,
                         "the setting \"trained_betas\" must list 2 to %d numbers between 0 and 1",
                         PEL_MAX_NOISE_STEPS);
}

/* Lin et al. 2024 map sqrt(abar) affinely so that its first value stays and its last is 0. That last step has
 * infinite noise, and leaves the table. */
static void rescale_to_zero_snr(pel_noise_table *table)
{
    const double first = 1 / hypot(1, table->tau[0]), last = 1 / hypot(1, table->tau[--table->steps]);
    for (int t = 0; t < table->steps; t++) {
        const double a = (1 / hypot(1, table->tau[t]) - last) * first / (first - last);
        table->tau[t] = sqrt(1 - a * a) / a;
    }
}

static void read_scheduler(pel_unet *u)
{
    pel_weights *w = u->w;
    if (json_is_number(pel_config_field(w, "sigma_max")))
        pel_weights_fail(w, PEL_ERR_UNSUPPORTED,
                         "the setting \"sigma_max\" marks a model that is not a DDPM");
    const pel_betas kind =
        pel_config_choice(w, "beta_schedule", "linear, scaled_linear, squaredcos_cap_v2, sigmoid");
    const int steps = pel_config_integer(w, "num_train_timesteps", 1000, 3, PEL_MAX_NOISE_STEPS);
    const double first = pel_config_number(w, "beta_start", 1e-4, 0, 1);
    const double last = pel_config_number(w, "beta_end", 0.02, 0, 1);
    const json_t *betas = pel_config_field(w, "trained_betas");
    if (betas && !json_is_null(betas))
        read_listed_betas(u, betas);
    else
        pel_unet_schedule(u, kind, steps, first, last);
    if (pel_config_flag(w, "rescale_betas_zero_snr", false) && u->time->table.steps > 2)
        rescale_to_zero_snr(&u->time->table);
    u->time->prediction = pel_config_choice(w, "prediction_type", "epsilon, sample, v_prediction");
}

static void read_training_size(pel_model *model, pel_weights *w)
{
    const json_t *size = pel_config_field(w, "sample_size");
    if (!size && !pel_config_field(w, "_class_name"))
        pel_weights_fail(w, PEL_ERR_FILE,
                         "these diffusers weights need their config.json, in the same folder");
    if (!json_is_array(size)) {
        model->training_h = model->training_w =
            pel_config_integer(w, "sample_size", 256, 1, PEL_UNET_MAX_SIDE);
        return;
    }
    json_int_t height = 0, width = 0;
    if (json_unpack((json_t *)size, "[II!]", &height, &width) || height < 1 || width < 1 ||
        height > PEL_UNET_MAX_SIDE || width > PEL_UNET_MAX_SIDE)
        pel_weights_fail(w, PEL_ERR_FORMAT,
                         "the setting \"sample_size\" must be one or two sides, of up to %d",
                         PEL_UNET_MAX_SIDE);
    model->training_h = (int)height;
    model->training_w = (int)width;
}

void pel_build_diffusers(pel_model *model, pel_weights *w)
{
    pel_config_choice(w, "_class_name", "UNet2DModel");
    pel_config_choice(w, "time_embedding_type", "positional");
    pel_config_choice(w, "act_fn", "silu, swish");
    if (pel_config_text(w, "class_embed_type", NULL) || pel_weights_has(w, "class_embedding.weight"))
        pel_weights_fail(
            w, PEL_ERR_UNSUPPORTED,
            "\"class_embedding\" marks a class-conditional model; a prior must be unconditional");
    read_training_size(model, w);

    pel_unet u;
    if (!pel_unet_begin(&u, model, &NAMES))
        return;
    u.groups = pel_config_integer(w, "norm_num_groups", 32, 1, 1 << 14);
    u.eps = (float)pel_config_number(w, "norm_eps", 1e-5, 1e-20, 1);
    u.time->cosines_first = pel_config_flag(w, "flip_sin_to_cos", true);
    u.time->frequency_shift = pel_config_number(w, "freq_shift", 0, 0, 1);
    u.time->centre_input = pel_config_flag(w, "center_input_sample", false);
    read_scheduler(&u);

    int levels = 1;
    while (levels < PEL_UNET_MAX_LEVELS && has_block(&u, "down_blocks", levels, 0))
        levels++;
    encoder(&u, levels);
    middle(&u);
    decoder(&u, levels);
    pel_unet_end(&u);
    /* With "learned", the extra channels are a variance and not ADM's code for one. */
    model->has_variance &= strcmp(pel_config_text(w, "variance_type", ""), "learned_range") == 0;
}
