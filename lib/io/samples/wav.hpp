#pragma once

#include <filesystem>

#include "io/samples/sample_file.hpp"

namespace gpuproc {

/// Recognises a WAV or RF64 file by its first bytes.
[[nodiscard]] bool is_wav(const std::filesystem::path& path);

/// Where its samples are, and what it says about them. Each of its channels is a real one here.
/// Throws InputError, or DeviceError without libsndfile.
[[nodiscard]] SampleLayout wav_layout(const std::filesystem::path& path, ReadContext& context);

}  // namespace gpuproc
