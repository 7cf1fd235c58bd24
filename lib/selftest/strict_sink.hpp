#pragma once

#include <span>
#include <vector>

#include "core/sink.hpp"

namespace gpuproc {

/// Keeps an output in memory, and holds its writer to the contract of Sink.
class StrictSink final : public Sink {
 public:
  explicit StrictSink(Layout layout);

  void write(const Block& block, const std::byte* data) override;
  /// Throws unless every element was written.
  void close() override;

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] std::span<const std::byte> bytes(const std::string& dataset) const;

  template <class T>
  [[nodiscard]] std::span<const T> values(const std::string& dataset) const {
    const std::span<const std::byte> all = bytes(dataset);
    return {reinterpret_cast<const T*>(all.data()), all.size() / sizeof(T)};
  }

 private:
  struct Array {
    std::vector<std::byte> bytes;
    std::vector<char> written;
  };
  Layout layout_;
  std::vector<Array> arrays_;
};

}  // namespace gpuproc
