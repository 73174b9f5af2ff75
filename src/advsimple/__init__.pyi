from . import kernels as kernels
from . import theory as theory
from .attacks.evaluate import evaluate as evaluate
from .errors import InputError as InputError
from .margins.certify import certify as certify
from .models.load import load_model as load_model
from .models.save import save_model as save_model
from .svm.estimator import KernelSVC as KernelSVC
from .svm.fit import fit_svm as fit_svm
from .svm.scorer import robust_scorer as robust_scorer
from .training.fit_robust import fit_robust as fit_robust

__version__: str
