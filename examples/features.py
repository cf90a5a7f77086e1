"""Feature selection: how few of 30 measurements tell a malignant tumour from a benign one?"""

from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split

from moo_nas import Binary, FunctionProblem, optimize

data = load_breast_cancer()
X, X_test, y, y_test = train_test_split(data.data, data.target, stratify=data.target, random_state=0)
X_fit, X_check, y_fit, y_check = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)


def score(design):
    used = design["used"]  # 30 bools. With none true, the model raises, and that candidate alone fails.
    model = LinearDiscriminantAnalysis().fit(X_fit[:, used], y_fit)
    return {"error": 1 - model.score(X_check[:, used], y_check), "features": sum(used)}


problem = FunctionProblem(score, variables={"used": Binary(30)}, objectives=["error", "features"])

if __name__ == "__main__":
    result = optimize(problem, "nsga2", pop_size=20, evaluations=400)
    for design, (error, _) in zip(result.solutions, result.F, strict=True):
        used = design["used"]  # The search has seen the checking rows many times, so only the test rows are fair.
        tested = 1 - LinearDiscriminantAnalysis().fit(X[:, used], y).score(X_test[:, used], y_test)
        print(f"error {error:.3f}, on the test rows {tested:.3f}: {', '.join(data.feature_names[used])}")
