#include "ops/catalogue.hpp"

#include "ops/arrays/index_map/index_map.hpp"
#include "ops/arrays/matmul/matmul.hpp"
#include "ops/arrays/scale/scale.hpp"
#include "ops/polsar/change/change.hpp"
#include "ops/polsar/classify/classify.hpp"
#include "ops/polsar/coherence/coherence.hpp"
#include "ops/polsar/covariance/covariance.hpp"
#include "ops/polsar/decompose/decompose.hpp"
#include "ops/polsar/despeckle/despeckle.hpp"
#include "ops/polsar/phase_link/phase_link.hpp"
#include "ops/polsar/simulate/speckle.hpp"
#include "ops/pulsed/correlate/correlate.hpp"
#include "ops/pulsed/lags/lags.hpp"
#include "ops/pulsed/pulse_doppler/pulse_doppler.hpp"
#include "ops/pulsed/search/search.hpp"
#include "ops/pulsed/simulate/echo.hpp"
#include "ops/pulsed/spectrum/spectrum.hpp"

namespace gpuproc {

const std::vector<Operation>& catalogue() {
  static const std::vector all{
      polsar::change_operation(),      //
      polsar::classify_operation(),    //
      polsar::coherence_operation(),   //
      correlate_operation(),           //
      polsar::covariance_operation(),  //
      polsar::decompose_operation(),   //
      polsar::despeckle_operation(),   //
      lags_operation(),                //
      matmul_operation(),              //
      polsar::phase_link_operation(),  //
      scale_operation(),               //
      search_operation(),              //
      spectrum_operation(),            //
      pulse_doppler_operation(),       //
  };
  return all;
}

const std::vector<Operation>& simulators() {
  static const std::vector all{simulate_echo_operation(), polsar::simulate_polsar_operation()};
  return all;
}

const Operation& index_map() {
  static const Operation operation = index_map_operation();
  return operation;
}

const Operation* find_operation(const std::string& name) {
  for (const std::vector<Operation>* list : {&catalogue(), &simulators()}) {
    const auto found = std::ranges::find(*list, name, &Operation::name);
    if (found != list->end()) return &*found;
  }
  return name == index_map().name ? &index_map() : nullptr;
}

const Operation* maker_of(const Attributes& root) {
  return find_operation(text_in(root, "command").value_or(""));
}

const Table& table_of(const Operation* operation) {
  if (operation != nullptr && operation->table) return *operation->table;
  throw UsageError(About{"csv"}, "--csv: the output{} has no table",
                   operation != nullptr ? " of " + operation->name : "");
}

}  // namespace gpuproc
