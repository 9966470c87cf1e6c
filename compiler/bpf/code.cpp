#include "compiler/bpf/code.hpp"
#include "compiler/bpf/objects.hpp"
#include "compiler/bpf/quick/steps.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include <array>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

namespace spile::bpf {
namespace {

constexpr const char* triple = "bpfel";
constexpr LLVMAtomicOrdering ordering = LLVMAtomicOrderingSequentiallyConsistent;
constexpr std::array routine_names{
#define SPILE_NAME(name, count) "spile_" #name,
    SPILE_ROUTINES(SPILE_NAME)
#undef SPILE_NAME
};

std::string take_message(char* message) {
  std::string text = message != nullptr ? message : "";
  LLVMDisposeMessage(message);
  return text;
}

void collect_error(LLVMDiagnosticInfoRef diagnostic, void* errors) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError) return;
  *static_cast<std::string*>(errors) += take_message(LLVMGetDiagInfoDescription(diagnostic));
}

LLVMTargetMachineRef make_machine() {
  static LLVMTarget* const target = [] {
    LLVMInitializeBPFTargetInfo();
    LLVMInitializeBPFTarget();
    LLVMInitializeBPFTargetMC();
    LLVMInitializeBPFAsmPrinter();
    LLVMInitializeBPFAsmParser();
    return LLVMGetTargetFromName(triple);
  }();
  return LLVMCreateTargetMachine(target, triple, "v3", "", LLVMCodeGenLevelLess, LLVMRelocPIC,
                                 LLVMCodeModelDefault);
}

}  // namespace

Code::Code()
    : context_(LLVMContextCreate()),
      module_(LLVMModuleCreateWithNameInContext("script", context_)),
      builder_(LLVMCreateBuilderInContext(context_)),
      word_type_(LLVMInt64TypeInContext(context_)),
      pointer_type_(LLVMPointerTypeInContext(context_, 0)) {
  LLVMSetTarget(module_, triple);
}

Code::~Code() {
  LLVMDisposeBuilder(builder_);
  LLVMDisposeModule(module_);
  LLVMContextDispose(context_);
}

std::vector<abi::BpfRoutine> Code::compile_quickly() {
  std::vector<abi::BpfRoutine> routines;
  try {
    for (LLVMValueRef each = LLVMGetFirstFunction(module_); each != nullptr;
         each = LLVMGetNextFunction(each)) {
      if (LLVMIsDeclaration(each) != 0) continue;
      std::size_t length = 0;
      const bool is_global = LLVMGetLinkage(each) != LLVMInternalLinkage;
      routines.push_back(
          {LLVMGetValueName2(each, &length), is_global, is_global ? std::uint8_t{1} : std::uint8_t{0}});
      const quick::Function steps = quick::read_function(each);
      quick::encode(steps, quick::place_values(steps), routines.back());
      for (abi::BpfReference& reference : routines.back().references)
        reference = reference_to(reference.symbol, reference.instruction);
    }
  } catch (const quick::Unsupported&) {
    return compile();
  }
  return routines;
}

std::vector<abi::BpfRoutine> Code::compile() {
  std::string errors;
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMVerifyModule(module_, LLVMReturnStatusAction, &message) == 0) {
    take_message(std::exchange(message, nullptr));
    LLVMContextSetDiagnosticHandler(context_, collect_error, &errors);
    LLVMTargetMachineRef machine = make_machine();
    LLVMTargetMachineEmitToMemoryBuffer(machine, module_, LLVMObjectFile, &message, &buffer);
    LLVMDisposeTargetMachine(machine);
  }
  errors += take_message(message);
  std::string object;
  if (buffer != nullptr) {
    object.assign(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
  }
  if (!errors.empty()) throw std::runtime_error("LLVM could not compile the script to BPF: " + errors);
  return read_routines(std::move(object));
}

LLVMTypeRef Code::function_type(unsigned parameters) {
  std::vector<LLVMTypeRef> types(parameters, word_type_);
  return LLVMFunctionType(word_type_, types.data(), parameters, 0);
}

Value Code::begin_function(const std::string& name, unsigned parameters, bool global) {
  // Code that is already written may have taken the function's address, as that of a symbol.
  LLVMValueRef stand_in = LLVMGetNamedGlobal(module_, name.c_str());
  if (stand_in != nullptr) LLVMSetValueName2(stand_in, "", 0);
  function_ = LLVMAddFunction(module_, name.c_str(), function_type(parameters));
  if (stand_in != nullptr) {
    LLVMReplaceAllUsesWith(stand_in, function_);
    LLVMDeleteGlobal(stand_in);
  }
  LLVMSetSection(function_, (".text." + name).c_str());
  if (!global) LLVMSetLinkage(function_, LLVMInternalLinkage);
  const std::string_view no_unwinding = "nounwind";
  const unsigned kind = LLVMGetEnumAttributeKindForName(no_unwinding.data(), no_unwinding.size());
  LLVMAddAttributeAtIndex(function_, LLVMAttributeFunctionIndex, LLVMCreateEnumAttribute(context_, kind, 0));
  place(label());
  stack_word_ = LLVMBuildAlloca(builder_, word_type_, "");
  LLVMSetAlignment(stack_word_, 8);
  return {this, function_};
}

Label Code::label() { return LLVMAppendBasicBlockInContext(context_, function_, ""); }
void Code::place(Label label) { LLVMPositionBuilderAtEnd(builder_, label); }
Label Code::here() { return LLVMGetInsertBlock(builder_); }
void Code::jump(Label target) { LLVMBuildBr(builder_, target); }
void Code::leave(Word result) { LLVMBuildRet(builder_, llvm(result)); }

void Code::continue_at(Label target) {
  jump(target);
  place(target);
}

void Code::branch(Value condition, Label target, Label otherwise) {
  LLVMBuildCondBr(builder_, condition.llvm, target, otherwise);
}

void Code::jump_if(Value condition, Label target) {
  Label below = label();
  branch(condition, target, below);
  place(below);
}

void Code::rarely(Value condition, const std::function<void()>& body) {
  Label rare = label();
  Label usual = label();
  const std::string_view weights = "branch_weights";
  const auto weight = [&](unsigned number) {
    return LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(context_), number, 0));
  };
  std::array node{LLVMMDStringInContext2(context_, weights.data(), weights.size()), weight(1), weight(1000)};
  LLVMSetMetadata(LLVMBuildCondBr(builder_, condition.llvm, rare, usual),
                  LLVMGetMDKindIDInContext(context_, "prof", 4),
                  LLVMMetadataAsValue(context_, LLVMMDNodeInContext2(context_, node.data(), node.size())));
  place(rare);
  body();
  if (LLVMGetBasicBlockTerminator(here()) == nullptr) jump(usual);
  place(usual);
}

void Code::rarely_jump(Value condition, Label target) {
  rarely(condition, [&] { jump(target); });
}

Value Code::unless(Value condition, Word usual, const std::function<Word()>& instead) {
  Join join(*this);
  rarely(condition, [&] { join.arrive(instead()); });
  join.arrive(usual);
  return join.value();
}

Value Code::either(Value condition, const std::function<Word()>& if_true,
                   const std::function<Word()>& if_false) {
  Join join(*this);
  Label otherwise = label(), chosen = label();
  branch(condition, chosen, otherwise);
  place(chosen);
  join.arrive(if_true());
  place(otherwise);
  join.arrive(if_false());
  return join.value();
}

void Code::Join::arrive(Word word) {
  words_.push_back(code_.llvm(word));
  origins_.push_back(code_.here());
  code_.jump(meeting_);
}

Value Code::Join::value() {
  code_.place(meeting_);
  LLVMValueRef merged = LLVMBuildPhi(code_.builder_, LLVMTypeOf(words_[0]), "");
  LLVMAddIncoming(merged, words_.data(), origins_.data(), words_.size());
  return {&code_, merged};
}

LLVMValueRef Code::llvm(Word word) {
  return word.value.llvm != nullptr ? word.value.llvm : LLVMConstInt(word_type_, word.number, 0);
}

Value Code::apply(LLVMOpcode operation, Word left, Word right) {
  return {this, LLVMBuildBinOp(builder_, operation, llvm(left), llvm(right), "")};
}

Value Code::compare(LLVMIntPredicate predicate, Word left, Word right) {
  return {this, LLVMBuildICmp(builder_, predicate, llvm(left), llvm(right), "")};
}

// No optimiser runs, so a condition that was widened to a word is taken back here.
Value operator!=(Value left, Word right) {
  if (right.value.llvm == nullptr && right.number == 0 && LLVMIsAZExtInst(left.llvm) != nullptr) {
    LLVMValueRef narrow = LLVMGetOperand(left.llvm, 0);
    if (LLVMGetIntTypeWidth(LLVMTypeOf(narrow)) == 1) return {left.code, narrow};
  }
  return left.code->compare(LLVMIntNE, left, right);
}

Value Code::as_word(Value condition) {
  return {this, LLVMBuildZExtOrBitCast(builder_, condition.llvm, word_type_, "")};
}

Value Code::select(Value condition, Word if_true, Word if_false) {
  return {this, LLVMBuildSelect(builder_, condition.llvm, llvm(if_true), llvm(if_false), "")};
}

// The symbol is weak, so that LLVM does not take its value for non-zero.
LLVMValueRef Code::symbol(const std::string& name) {
  LLVMValueRef global = LLVMGetNamedGlobal(module_, name.c_str());
  if (global == nullptr) {
    global = LLVMAddGlobal(module_, LLVMInt8TypeInContext(context_), name.c_str());
    LLVMSetLinkage(global, LLVMExternalWeakLinkage);
  }
  return global;
}

Value Code::load_time(const std::string& name) {
  return {this, LLVMConstPtrToInt(symbol("spile_" + name), word_type_)};
}

// Each offset has a symbol: LLVM loads one again where it is needed, but would keep sums on the stack.
Value Code::arena(std::uint32_t offset) { return {this, symbol("spile_arena." + std::to_string(offset))}; }

Value Code::offset(Value pointer, Word bytes) {
  LLVMValueRef index = llvm(bytes);
  return {this, LLVMBuildGEP2(builder_, LLVMInt8TypeInContext(context_), pointer.llvm, &index, 1, "")};
}

Value Code::as_pointer(Value word) {
  return {this, LLVMBuildIntToPtr(builder_, word.llvm, pointer_type_, "")};
}

// The verifier takes any result of a change of byte order for a number, and this one takes no instruction.
Value Code::as_number(Value word) {
  std::string text = "$0 = le64 $0", constraints = "=r,0";
  return call({this, LLVMGetInlineAsm(function_type(1), text.data(), text.size(), constraints.data(),
                                      constraints.size(), 0, 0, LLVMInlineAsmDialectATT, 0)},
              {word});
}

Value Code::load(Value pointer, std::uint32_t at, unsigned bytes) {
  LLVMValueRef value =
      LLVMBuildLoad2(builder_, LLVMIntTypeInContext(context_, bytes * 8), offset(pointer, at).llvm, "");
  LLVMSetVolatile(value, 1);
  LLVMSetAlignment(value, bytes);
  return as_word({this, value});
}

void Code::store(Word value, Value pointer, std::uint32_t at, unsigned bytes) {
  LLVMValueRef stored = llvm(value);
  if (bytes != 8) stored = LLVMBuildTrunc(builder_, stored, LLVMIntTypeInContext(context_, bytes * 8), "");
  LLVMValueRef instruction = LLVMBuildStore(builder_, stored, offset(pointer, at).llvm);
  LLVMSetVolatile(instruction, 1);
  LLVMSetAlignment(instruction, bytes);
}

Value Code::exchange(Word value, Value pointer) {
  LLVMValueRef swap =
      LLVMBuildAtomicRMW(builder_, LLVMAtomicRMWBinOpXchg, pointer.llvm, llvm(value), ordering, 0);
  LLVMSetVolatile(swap, 1);
  return {this, swap};
}

void Code::add_atomically(Word amount, Value pointer) {
  LLVMBuildAtomicRMW(builder_, LLVMAtomicRMWBinOpAdd, pointer.llvm, llvm(amount), ordering, 0);
}

Value Code::claim(Value pointer, Word value, Word free) {
  LLVMValueRef outcome =
      LLVMBuildAtomicCmpXchg(builder_, pointer.llvm, llvm(free), llvm(value), ordering, ordering, 0);
  return {this, LLVMBuildExtractValue(builder_, outcome, 0, "")};
}

Value Code::call(Value function, std::initializer_list<Word> arguments) {
  std::vector<LLVMValueRef> words;
  for (const Word argument : arguments)
    words.push_back(LLVMBuildPtrToInt(builder_, llvm(argument), word_type_, ""));
  return {this, LLVMBuildCall2(builder_, function_type(words.size()), function.llvm, words.data(),
                               words.size(), "")};
}

Value Code::call_named(const std::string& name, std::initializer_list<Word> arguments) {
  LLVMValueRef function = LLVMGetNamedFunction(module_, name.c_str());
  if (function == nullptr) function = LLVMAddFunction(module_, name.c_str(), function_type(arguments.size()));
  return call({this, function}, arguments);
}

Value Code::call(Routine routine, std::initializer_list<Word> arguments) {
  return call_named(routine_names.at(static_cast<std::size_t>(routine)), arguments);
}

Value Code::call_kernel(const std::string& name, std::initializer_list<Word> arguments) {
  return call_named("spile_" + name, arguments);
}

Value Code::call_helper(unsigned number, std::initializer_list<Word> arguments) {
  return call({this, LLVMConstIntToPtr(llvm(number), pointer_type_)}, arguments);
}

}  // namespace spile::bpf
