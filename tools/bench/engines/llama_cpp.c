//===- llama_cpp.c - llama.cpp behind plain arguments ---------------------===//
//
// Its interface passes structs that change from release to release, so they are
// filled in here, against the installed header.
//
//===----------------------------------------------------------------------===//

#include <llama.h>

static void logErrors(enum ggml_log_level level, const char *text, void *data) {
  (void)data;
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

/// Returns a context that computes on the CPU and keeps its cache in f32, or
/// null.
struct llama_context *openModel(const char *path, int capacity, int threads,
                                bool flashAttention) {
  llama_log_set(logErrors, NULL);
  llama_backend_init();
  struct llama_model_params loading = llama_model_default_params();
  loading.n_gpu_layers = 0;
  // Memory of its own can be on huge pages, unlike a mapped file.
  loading.use_mmap = false;
  struct llama_model *model = llama_model_load_from_file(path, loading);
  if (!model)
    return NULL;
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = capacity;
  settings.n_threads = settings.n_threads_batch = threads;
  settings.type_k = settings.type_v = GGML_TYPE_F32;
  settings.flash_attn_type = flashAttention ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                            : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  return llama_init_from_model(model, settings);
}

void closeModel(struct llama_context *context) {
  struct llama_model *model = (struct llama_model *)llama_get_model(context);
  llama_free(context);
  llama_model_free(model);
}

void resetCache(struct llama_context *context) {
  llama_memory_clear(llama_get_memory(context), false);
}

/// Returns the logits that follow the last token, or null.
const float *feedTokens(struct llama_context *context, llama_token *tokens,
                        int count) {
  if (llama_decode(context, llama_batch_get_one(tokens, count)) != 0)
    return NULL;
  return llama_get_logits_ith(context, -1);
}
