"""With this folder on PYTHONPATH, every Python that imports torch finds the pretend GPU."""

import importlib.util
import sys


class InstallAfterTorch:
    def find_spec(self, name, path=None, target=None):
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def load_and_install(module):
            load(module)
            importlib.import_module("pretend_card").install()

        spec.loader.exec_module = load_and_install
        return spec


sys.meta_path.insert(0, InstallAfterTorch())
