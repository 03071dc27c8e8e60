//! Cranelift as a way in. The guide in `docs/cranelift.md` has the whole story.
//!
//! [`Compiler::jit`](crate::Compiler::jit) takes a [`Function`], a `Vec` of them, or a [`ClifModule`], and
//! [`Compiler::vectorize`](crate::Compiler::vectorize) makes a kernel of a scalar function. The crates here are the very
//! versions that lanelift reads.
//!
//! ```
//! use lanelift::cranelift::codegen::ir::{AbiParam, InstBuilder, types};
//! use lanelift::cranelift::frontend::{FunctionBuilder, FunctionBuilderContext};
//! use lanelift::cranelift::module::{Linkage, Module};
//! use lanelift::cranelift::{ClifModule, Input};
//!
//! let mut clif = ClifModule::new();
//! let mut context = clif.make_context();
//! context.func.signature.params.push(AbiParam::new(types::F32));
//! context.func.signature.returns.push(AbiParam::new(types::F32));
//! let id = clif.declare_function("square", Linkage::Export, &context.func.signature)?;
//!
//! let mut scratch = FunctionBuilderContext::new();
//! let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
//! let block = b.create_block();
//! b.append_block_params_for_function_params(block);
//! b.switch_to_block(block);
//! let x = b.block_params(block)[0];
//! let square = b.ins().fmul(x, x);
//! b.ins().return_(&[square]);
//! b.seal_all_blocks();
//! b.finalize(clif.target_config());
//! clif.define_function(id, &mut context)?;
//!
//! let module = lanelift::Compiler::new().vectorize("square", &[Input::Varying], &[]).jit(&clif)?;
//! let (src, mut dst) = ([1.0, 2.0, 3.0], [0.0; 3]);
//! let square = module.kernel::<fn(*const f32, *mut f32, i64, i64)>("square")?;
//! unsafe { square.call(src.as_ptr(), dst.as_mut_ptr(), 0, 3) };
//! assert_eq!(dst, [1.0, 4.0, 9.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use crate::vectorize::{Input, Output};
pub use cranelift_codegen as codegen;
pub use cranelift_frontend as frontend;
pub use cranelift_module as module;

use super::source::Source;
use crate::ir::Data;
use crate::ir::import::memory::{Body, Item, alignment};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, Signature, UserExternalName};
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Flags};
use cranelift_codegen::{CodegenError, Context};
use cranelift_module::{
    DataDeclaration, DataDescription, DataId, FuncId, Init, Linkage, Module, ModuleDeclarations, ModuleError,
    ModuleReloc, ModuleRelocTarget, ModuleResult,
};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

/// The namespaces in which `cranelift-module` numbers functions and data.
const FUNCTIONS: u32 = 0;
const DATA: u32 = 1;

/// A [`Module`] of `cranelift-module` that keeps its functions and data for lanelift to compile.
///
/// Code that fills a `JITModule` or an `ObjectModule` fills this in the same way.
#[derive(Default)]
pub struct ClifModule {
    declarations: ModuleDeclarations,
    functions: BTreeMap<FuncId, Function>,
    data: BTreeMap<DataId, DataDescription>,
    /// Only Cranelift's front end asks for it, to learn the host's calling convention and the width of a pointer.
    isa: OnceLock<OwnedTargetIsa>,
}

impl ClifModule {
    /// A module with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// A module with the declarations of another, under the same ids. A function that was built for that one can then
    /// be defined in both.
    pub fn with_declarations(other: &ModuleDeclarations) -> Self {
        let mut declarations = ModuleDeclarations::default();
        let distinct = "the names of one module's declarations differ";
        for (_, function) in other.get_functions() {
            match &function.name {
                Some(name) => {
                    _ = declarations.declare_function(name, function.linkage, &function.signature).expect(distinct)
                }
                None => _ = declarations.declare_anonymous_function(&function.signature).expect(distinct),
            }
        }
        for (_, data) in other.get_data_objects() {
            match &data.name {
                Some(name) => {
                    _ = declarations.declare_data(name, data.linkage, data.writable, data.tls).expect(distinct)
                }
                None => _ = declarations.declare_anonymous_data(data.writable, data.tls).expect(distinct),
            }
        }
        Self { declarations, ..Self::default() }
    }

    fn items(&self) -> Vec<Item> {
        let item = |name: &str, number, linkage, body: Option<Body>| Item {
            name: name.into(),
            number: Some(number),
            is_local: linkage == Linkage::Local,
            body: body.unwrap_or(Body::Import),
        };
        let mut items = Vec::new();
        for (id, declared) in self.declarations.get_functions() {
            let body = self.functions.get(&id).map(|function| Body::Function(Box::new(function.clone())));
            items.push(item(
                &declared.linkage_name(id),
                UserExternalName::new(FUNCTIONS, id.as_u32()),
                declared.linkage,
                body,
            ));
        }
        for (id, declared) in self.declarations.get_data_objects() {
            let body = self.data.get(&id).map(|data| variable(declared, data).unwrap_or_else(Body::Unsupported));
            items.push(item(
                &declared.linkage_name(id),
                UserExternalName::new(DATA, id.as_u32()),
                declared.linkage,
                body,
            ));
        }
        items
    }
}

/// The error is words that follow the variable's name.
fn variable(declared: &DataDeclaration, description: &DataDescription) -> Result<Body, &'static str> {
    if declared.tls {
        return Err("is thread-local, which is not supported");
    }
    let (size, bytes) = match &description.init {
        Init::Uninitialized => return Err("is defined with no contents"),
        Init::Zeros { size } => (*size, Vec::new()),
        Init::Bytes { contents } => (contents.len(), contents.to_vec()),
    };
    let align = alignment(description.align.unwrap_or(1).max(16)).ok_or("asks for an alignment above 4096")?;
    let mut pointers = Vec::new();
    for relocation in description.all_relocs(cranelift_codegen::binemit::Reloc::Abs8) {
        let ModuleRelocTarget::User { namespace, index } = relocation.name else {
            return Err("points to something that is not declared in its module");
        };
        pointers.push((relocation.offset.into(), UserExternalName::new(namespace, index), relocation.addend));
    }
    let data = Data { size: size as u64, bytes, align, writable: declared.writable, pointers: Vec::new() };
    Ok(Body::Data(data, pointers))
}

#[expect(clippy::result_large_err, reason = "the error is that of the `Module` trait")]
fn check_definable(name: &str, linkage: Linkage, is_defined: bool) -> ModuleResult<()> {
    match (linkage.is_definable(), is_defined) {
        (false, _) => Err(ModuleError::InvalidImportDefinition(name.into())),
        (true, true) => Err(ModuleError::DuplicateDefinition(name.into())),
        (true, false) => Ok(()),
    }
}

impl Module for ClifModule {
    /// Cranelift's back end for this machine, which compiles nothing here.
    ///
    /// # Panics
    ///
    /// If Cranelift has none.
    fn isa(&self) -> &dyn TargetIsa {
        let for_host = || {
            let builder =
                cranelift_codegen::isa::lookup(target_lexicon::HOST).expect("Cranelift supports this machine");
            builder.finish(Flags::new(settings::builder())).expect("the default settings are valid")
        };
        &**self.isa.get_or_init(for_host)
    }

    fn declarations(&self) -> &ModuleDeclarations {
        &self.declarations
    }

    fn declare_function(&mut self, name: &str, linkage: Linkage, signature: &Signature) -> ModuleResult<FuncId> {
        Ok(self.declarations.declare_function(name, linkage, signature)?.0)
    }

    fn declare_anonymous_function(&mut self, signature: &Signature) -> ModuleResult<FuncId> {
        self.declarations.declare_anonymous_function(signature)
    }

    fn declare_data(&mut self, name: &str, linkage: Linkage, writable: bool, tls: bool) -> ModuleResult<DataId> {
        Ok(self.declarations.declare_data(name, linkage, writable, tls)?.0)
    }

    fn declare_anonymous_data(&mut self, writable: bool, tls: bool) -> ModuleResult<DataId> {
        self.declarations.declare_anonymous_data(writable, tls)
    }

    /// Keeps a copy of the context's function, and leaves the context as it is.
    fn define_function_with_control_plane(
        &mut self,
        id: FuncId,
        context: &mut Context,
        _: &mut ControlPlane,
    ) -> ModuleResult<()> {
        let declared = self.declarations.get_function_decl(id);
        check_definable(&declared.linkage_name(id), declared.linkage, self.functions.contains_key(&id))?;
        self.functions.insert(id, context.func.clone());
        Ok(())
    }

    fn define_function_bytes(&mut self, _: FuncId, _: u64, _: &[u8], _: &[ModuleReloc]) -> ModuleResult<()> {
        Err(ModuleError::Compilation(CodegenError::Unsupported("lanelift takes functions only as CLIF".into())))
    }

    fn define_data(&mut self, id: DataId, description: &DataDescription) -> ModuleResult<()> {
        let declared = self.declarations.get_data_decl(id);
        check_definable(&declared.linkage_name(id), declared.linkage, self.data.contains_key(&id))?;
        self.data.insert(id, description.clone());
        Ok(())
    }
}

impl fmt::Debug for ClifModule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ClifModule").field("declarations", &self.declarations).finish_non_exhaustive()
    }
}

impl From<&ClifModule> for Source {
    fn from(module: &ClifModule) -> Self {
        Self::of_cranelift(module.items())
    }
}

impl From<ClifModule> for Source {
    fn from(module: ClifModule) -> Self {
        (&module).into()
    }
}

/// Each function is an export with its own name, by which the others can call it. `u0:3` is named `u0_3`.
impl From<Vec<Function>> for Source {
    fn from(functions: Vec<Function>) -> Self {
        Self::of_cranelift(functions.into_iter().map(Item::of_function).collect())
    }
}

impl From<Function> for Source {
    fn from(function: Function) -> Self {
        vec![function].into()
    }
}

impl From<&Function> for Source {
    fn from(function: &Function) -> Self {
        function.clone().into()
    }
}
