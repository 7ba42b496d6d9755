# The bridge, built by tilesink-compile against the stand-in toolkit and package of tests/cann/.
CANN_HOME := $(BUILD)/cann/toolkit
CANN_PACKAGE := $(BUILD)/cann/package
CANN_TBE := $(CANN_PACKAGE)/op_impl/ai_core/tbe
CANN_LIB := lib/linux/$(shell uname -m)
CANN_INCLUDES := -Itests/cann/toolkit/include -Itests/cann/toolkit/pkg_inc
CANN_FILES := $(shell find tests/cann/toolkit tests/cann/config -type f)
CANN_CXXFLAGS = -O0 -g1 $(filter-out -Wpedantic,$(WARNINGS)) $(SANITIZE_FLAGS)

CANN_LIBRARIES := $(CANN_HOME)/lib64/libopp_registry.so \
                  $(CANN_TBE)/op_tiling/$(CANN_LIB)/libcust_opmaster_rt2.0.so \
                  $(CANN_PACKAGE)/op_proto/$(CANN_LIB)/libcust_opsproto_rt2.0.so \
                  $(BUILD)/cann/driver/libruntime.so
$(word 1,$(CANN_LIBRARIES)): $(BUILD)/obj/tests/cann/toolkit.o
$(word 2,$(CANN_LIBRARIES)): $(BUILD)/obj/tests/cann/tiling.o
$(word 3,$(CANN_LIBRARIES)): $(BUILD)/obj/tests/cann/shapes.o
$(word 4,$(CANN_LIBRARIES)): $(BUILD)/obj/tests/cann/runtime.o
$(CANN_LIBRARIES):
	@mkdir -p $(@D)
	$(CXX) -shared $(SANITIZE_FLAGS) $^ -o $@

$(BUILD)/obj/tests/cann/%.o: tests/cann/%.cpp
	@mkdir -p $(@D)
	$(CXX) -I. $(CANN_INCLUDES) -std=c++17 -D_GLIBCXX_USE_CXX11_ABI=0 -fPIC $(CANN_CXXFLAGS) \
	    -MMD -MP -c $< -o $@

$(BUILD)/cann/cann.so: $(CANN_LIBRARIES) $(CANN_FILES) $(wildcard host/cann/* device/*.h shared/*.h) \
                       scripts/compile/cann.py | all
	cp -r tests/cann/toolkit $(BUILD)/cann
	cp -r tests/cann/config $(CANN_TBE)
	ln -sf libopp_registry.so $(CANN_HOME)/lib64/libmetadef.so
	ln -sf libopp_registry.so $(CANN_HOME)/lib64/libplatform.so
	ASCEND_HOME_PATH=$(CANN_HOME) CXX='$(CXX)' CXXFLAGS='$(CANN_CXXFLAGS)' \
	    $(BUILD)/tilesink-compile --cann $(CANN_PACKAGE) -o $@

test-programs: $(BUILD)/cann/cann.so

tidy/host/cann/% tidy/tests/cann/%: TIDY_FLAGS += $(CANN_INCLUDES:-I%=-isystem %)
