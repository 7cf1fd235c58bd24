#pragma once

#include <functional>
#include <string>

namespace gpuproc::compiled {

/// The file `name` in the user's cache folder. If it is missing or damaged, this returns make(),
/// and keeps that if it can. Any number of processes may do so at once.
[[nodiscard]] std::string cached_code(const std::string& name,
                                      const std::function<std::string()>& make);

}  // namespace gpuproc::compiled
