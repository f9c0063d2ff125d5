/* Each fills the table of tensors from the file's bytes, or fails the weights. */
#ifndef PEL_MODELS_READERS_H
#define PEL_MODELS_READERS_H

#include "models/formats.h"

void pel_read_safetensors(pel_weights *w);
void pel_read_torch_zip(pel_weights *w);
void pel_read_torch_legacy(pel_weights *w);

#endif
