#include "core/layout.hpp"

#include "core/error.hpp"

namespace gpuproc {

Axis index_axis(std::string name, Index size, std::string long_name, Index first) {
  return {.name = std::move(name),
          .size = size,
          .type = ElementType::int64,
          .value = [first](Index i) { return static_cast<double>(first + i); },
          .attributes = {{"long_name", std::move(long_name)}}};
}

const Axis& Layout::axis(const std::string& name) const {
  for (const Axis& candidate : axes) {
    if (candidate.name == name) return candidate;
  }
  throw InternalError("the output has no axis '{}'", name);
}

Shape Layout::shape(const Dataset& dataset) const {
  Shape sizes;
  for (const std::string& name : dataset.axes) sizes.push_back(axis(name).size);
  return sizes;
}

Index Layout::entry_length(const Dataset& dataset) const {
  return element_count(shape(dataset)) / dataset.layers / divide_up(rows, dataset.rows_per_entry);
}

Index Layout::bytes() const {
  Index total = 0;
  for (const Dataset& dataset : datasets) {
    const Index size = capped_product(element_count(shape(dataset)), size_of(dataset.type));
    total = std::min(kHuge, total + size);
  }
  return total;
}

Range entries_of(const Dataset& dataset, Range rows) {
  return {divide_up(rows.begin, dataset.rows_per_entry),
          divide_up(rows.end, dataset.rows_per_entry)};
}

}  // namespace gpuproc
