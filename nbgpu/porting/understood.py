"""The kinds of syntax node that each direction translates, as clang names them. Any other gets a manual note.

A kind that is listed and has no handler means the same in both languages. CUDA and HIP are one language with two
libraries, so between them every kind stays as it is.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from nbgpu.porting.draft import Draft
from nbgpu.porting.syntax import Node

_C = """
    VarDecl ParmVarDecl FieldDecl IndirectFieldDecl FunctionDecl TypedefDecl EnumDecl EnumConstantDecl EmptyDecl
    StaticAssertDecl
    CompoundStmt DeclStmt NullStmt IfStmt ForStmt WhileStmt DoStmt SwitchStmt CaseStmt DefaultStmt BreakStmt
    ContinueStmt ReturnStmt GotoStmt LabelStmt AttributedStmt
    IntegerLiteral FloatingLiteral CharacterLiteral StringLiteral PredefinedExpr DeclRefExpr MemberExpr ParenExpr
    ArraySubscriptExpr CallExpr UnaryOperator BinaryOperator CompoundAssignOperator ConditionalOperator ConstantExpr
    ImplicitCastExpr CStyleCastExpr UnaryExprOrTypeTraitExpr OffsetOfExpr InitListExpr ImplicitValueInitExpr
    CompoundLiteralExpr CXXBoolLiteralExpr StmtExpr"""
_CXX = """
    CXXRecordDecl ClassTemplateSpecializationDecl VarTemplateSpecializationDecl TypeAliasDecl CXXMethodDecl
    CXXConstructorDecl CXXDestructorDecl CXXConversionDecl UsingDecl UsingDirectiveDecl UsingShadowDecl
    NamespaceAliasDecl CXXForRangeStmt
    CXXMemberCallExpr CXXOperatorCallExpr CXXConstructExpr CXXTemporaryObjectExpr CXXThisExpr CXXDefaultArgExpr
    CXXDefaultInitExpr CXXScalarValueInitExpr CXXNullPtrLiteralExpr GNUNullExpr CXXFunctionalCastExpr
    CXXStaticCastExpr CXXReinterpretCastExpr CXXConstCastExpr LambdaExpr SubstNonTypeTemplateParmExpr
    ExprWithCleanups MaterializeTemporaryExpr CXXBindTemporaryExpr"""
_C_CONVERSIONS = """
    NoOp LValueToRValue ArrayToPointerDecay FunctionToPointerDecay BuiltinFnToFnPtr ToVoid BitCast NullToPointer
    IntegralCast IntegralToBoolean IntegralToFloating IntegralToPointer FloatingCast FloatingToBoolean
    FloatingToIntegral PointerToBoolean PointerToIntegral"""
_CXX_CONVERSIONS = """
    ConstructorConversion UserDefinedConversion DerivedToBase UncheckedDerivedToBase BaseToDerived LValueBitCast
    NullToMemberPointer MemberPointerToBoolean"""
_NOT_CODE = ("Attr", "Type", "Comment", "TemplateArgument")


class Understood(NamedTuple):
    nodes: frozenset[str]
    conversions: frozenset[str]
    """The kinds of cast, written or implicit."""

    def accepts(self, node: Node, draft: Draft) -> bool:
        """Makes the note if not."""
        conversion = node["castKind"]
        if node.kind in self.nodes and (conversion is None or conversion in self.conversions):
            return True
        what = f"conversion ({_words(conversion)})" if node.kind in self.nodes else f"construct ({_words(node.kind)})"
        offset = next((outer.begin.expansion for outer in (node, *node.ancestors()) if outer.begin.expansion >= 0), -1)
        draft.manual("unsupported", f"the porter does not know this {what}", offset, "write it in a plainer way")
        return False


TO_OPENCL = Understood(frozenset((_C + _CXX).split()), frozenset((_C_CONVERSIONS + _CXX_CONVERSIONS).split()))
FROM_OPENCL = Understood(
    frozenset([*_C.split(), "RecordDecl", "ExtVectorElementExpr", "ExprWithCleanups", "MaterializeTemporaryExpr"]),
    frozenset([*_C_CONVERSIONS.split(), "VectorSplat", "BooleanToSignedIntegral", "AddressSpaceConversion"])
    | {"ZeroToOCLOpaqueType", "NonAtomicToAtomic", "IntToOCLSampler"},
)


def is_code(node: Node) -> bool:
    """Not an attribute, a type or a comment, nor a part that is left out."""
    return bool(node.kind) and not node.kind.endswith(_NOT_CODE)


def _words(kind: str) -> str:
    words = re.findall(r"[A-Z][a-z]+", kind.replace("CXX", ""))
    return " ".join(words).lower().replace("expr", "expression").replace("stmt", "statement")
