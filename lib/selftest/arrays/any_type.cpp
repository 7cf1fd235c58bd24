#include "selftest/arrays/any_type.hpp"

namespace gpuproc {
namespace {

template <class Real>
std::vector<Exact> widen(std::span<const Real> parts, bool complex) {
  std::vector<Exact> values(parts.size() / (complex ? 2 : 1));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = complex ? Exact(parts[2 * i], parts[2 * i + 1]) : Exact(parts[i]);
  }
  return values;
}

template <class Real>
SourcePtr random_parts(ArrayInfo info, Index seed) {
  const auto parts = std::make_shared<std::vector<Real>>();
  for (const Complex64 sample : random_samples(element_count(info.shape), seed)) {
    parts->push_back(sample.re / Real{3});
    if (info.encoding.is_complex()) parts->push_back(sample.im / Real{3});
  }
  return memory_source(std::move(info), {parts, parts->data()});
}

}  // namespace

SourcePtr random_array(const Shape& shape, ElementType type, Index seed) {
  const ArrayInfo info{"noise", shape, native_encoding(type)};
  return is_single_precision(type) ? random_parts<float>(info, seed)
                                   : random_parts<double>(info, seed);
}

std::vector<Exact> exact_values(const Source& source) {
  std::vector<Exact> values;
  for (const Complex128 value : read_all<Complex128>(source)) values.push_back(exact(value));
  return values;
}

std::vector<Exact> exact_values(const StrictSink& output) {
  const Dataset& dataset = output.layout().datasets.front();
  const bool complex = is_complex(dataset.type);
  return is_single_precision(dataset.type) ? widen(output.values<float>(dataset.name), complex)
                                           : widen(output.values<double>(dataset.name), complex);
}

}  // namespace gpuproc
