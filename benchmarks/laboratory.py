"""Formulas that laboratories use, each with a way to draw true values in any units.

Recipes are expressions. X and Y are the units of x and y; t runs from 0 to 1 over the points;
u is uniform on [0, 1] and s is a random sign, both drawn afresh for each recipe.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Law:
    name: str
    model: str
    predictors: str  # "name = recipe; ..."
    truth: str  # likewise; a recipe may use the ones before it


EVEN = "x = 10*X*t"
POSITIVE = "x = X*(0.2 + 10*t)"
DECADES = "x = X*10^(4*t - 2)"
OFFSET = "x = X*(1000 + 10*t)"
SIZE, SIGNED, BASE = "Y*(1 + 4*u)", "s*Y*(1 + 4*u)", "Y*(4*u - 1)"

# The search was not tuned on these. Keep it so: a fault that they show needs a new formula below.
HELD_OUT = (
    Law("stretched decay", "A*exp(-(x/tau)^b) + c", POSITIVE,
        f"A = {SIGNED}; tau = X*(1 + 3*u); b = 0.4 + 1.4*u; c = {BASE}"),
    Law("inversion recovery", "M*(1 - 2*f*exp(-x/T1))", EVEN,
        f"M = {SIZE}; f = 0.7 + 0.3*u; T1 = X*(0.5 + 3*u)"),
    Law("pseudo-Voigt", "A*(eta/(1 + ((x - m)/w)^2) + (1 - eta)*exp(-ln(2)*((x - m)/w)^2)) + c",
        OFFSET, f"A = {SIZE}; eta = 0.2 + 0.6*u; m = X*(1003 + 4*u); w = X*(0.4 + u); c = {BASE}"),
    Law("two Lorentzians", "A1/(1 + ((x - m1)/w1)^2) + A2/(1 + ((x - m2)/w2)^2) + c", EVEN,
        f"A1 = {SIZE}; m1 = X*(2 + 2*u); w1 = X*(0.3 + 0.5*u); A2 = {SIZE}; "
        f"m2 = m1 + X*(1.5 + 3*u); w2 = X*(0.3 + 0.5*u); c = {BASE}"),
    Law("Fano line", "A*(q + (x - E)/G)^2/(1 + ((x - E)/G)^2) + c", OFFSET,
        f"A = {SIZE}; q = s*(0.5 + 3*u); E = X*(1003 + 4*u); G = X*(0.3 + 0.7*u); c = {BASE}"),
    Law("five-parameter logistic", "d + (a - d)/(1 + (x/c)^b)^g", DECADES,
        "d = Y*(4 + u); a = Y*u; c = X*10^(u - 0.7); b = 0.8 + 1.5*u; g = 0.5 + 1.5*u"),
    Law("two binding sites", "B1*x/(K1 + x) + B2*x/(K2 + x)", "x = X*10^(5*t - 2.5)",
        f"B1 = {SIZE}; K1 = X*10^(u - 1.8); B2 = {SIZE}; K2 = X*10^(u + 0.5)"),
    Law("competitive inhibition", "V*x/(Km*(1 + inhibitor/Ki) + x)",
        "x = X*10^(2*t - 1); inhibitor = 1e-3*X*(1 + sin(1000*t))",
        f"V = {SIZE}; Km = X*(0.3 + u); Ki = 1e-3*X*(0.2 + u)"),
    Law("Gompertz growth", "A*exp(-exp(mu*exp(1)/A*(lag - x) + 1))", EVEN,
        f"A = {SIZE}; mu = A/X*(0.2 + 0.5*u); lag = X*(1 + 3*u)"),
    Law("second-order kinetics", "c0/(1 + k*c0*x)", EVEN, f"c0 = {SIZE}; k = (0.2 + 2*u)/(c0*X)"),
    Law("series resonance", "1/sqrt(R^2 + (x*L - 1/(x*C))^2)", POSITIVE,
        "R = (1 + u)/Y; L = R*(0.5 + 2*u)/X; C = 1/(L*(X*(3 + 4*u))^2)"),
    Law("Ramsey fringes", "A*exp(-(x/T)^2)*cos(2*pi*f*x + phi) + c", EVEN,
        f"A = {SIZE}; T = X*(4 + 5*u); f = (0.3 + 0.9*u)/X; phi = 6*u - 3; c = {BASE}"),
    Law("single slit", "I*(sin(k*(x - m))/(k*(x - m)))^2 + c", EVEN,
        f"I = {SIZE}; k = (1 + 2*u)/X; m = X*(4 + 2*u); c = Y*u"),
    Law("power law with cut-off", "A*x^(-alpha)*exp(-x/xc)", "x = X*10^(2*t - 1)",
        f"alpha = 0.2 + 0.6*u; A = {SIZE}*X^alpha; xc = X*(1 + 4*u)"),
    Law("Carreau viscosity", "e1 + (e0 - e1)*(1 + (lambda*x)^2)^((n - 1)/2)", DECADES,
        f"e1 = 0.2*Y*u; e0 = {SIZE}; lambda = 10^u/X; n = 0.2 + 0.5*u"),
    Law("diffusion correlation", "1/(N*(1 + x/tau)*sqrt(1 + x/(25*tau))) + G", DECADES,
        "N = (1 + 4*u)/Y; tau = X*10^(u - 1); G = Y*u"),
)  # fmt: skip

TUNED = (
    Law("decay", "A*exp(-x/tau) + c", EVEN, f"A = {SIGNED}; tau = X*(0.4 + 4*u); c = {BASE}"),
    Law("double decay", "A1*exp(-k1*x) + A2*exp(-k2*x) + c", EVEN,
        f"A1 = {SIZE}; k1 = (1.5 + 2*u)/X; A2 = {SIGNED}; k2 = (0.2 + 0.3*u)/X; c = {BASE}"),
    Law("two lifetimes", "A*(f*exp(-x/t1) + (1 - f)*exp(-x/t2))", DECADES,
        f"A = {SIZE}; f = 0.2 + 0.6*u; t1 = X*10^(u - 1.3); t2 = X*10^(u + 0.3)"),
    Law("log-linear decay", "exp(a - b*x)", "x = X*(20 + 10*t)",
        "b = s*(0.1 + 0.5*u)/X; a = ln(Y) + 25*X*b"),
    Law("Gaussian on a slope", "A*exp(-(x - m)^2/(2*w^2)) + a + b*x", OFFSET,
        f"A = {SIGNED}; m = X*(1002 + 6*u); w = X*(0.2 + u); b = s*0.3*u*Y/X; a = -1000*X*b"),
    Law("Lorentzian", "A/pi*g/((x - m)^2 + g^2) + c", "x = X*(1e6 + 10*t)",
        f"A = {SIGNED}*X; g = X*(0.15 + u); m = X*(1e6 + 2 + 6*u); c = {BASE}"),
    Law("two Gaussians", "A1*exp(-((x - m1)/w1)^2) + A2*exp(-((x - m2)/w2)^2) + B*exp(-k*x)", EVEN,
        f"A1 = {SIZE}; m1 = X*(3 + 2*u); w1 = X*(0.5 + 0.5*u); A2 = {SIZE}; "
        f"m2 = m1 + X*(1 + 2*u); w2 = X*(0.5 + 0.5*u); B = {SIZE}; k = (0.1 + 0.3*u)/X"),
    Law("three Gaussians",
        "A1*exp(-((x - m1)/w1)^2) + A2*exp(-((x - m2)/w2)^2) + A3*exp(-((x - m3)/w3)^2) + c", EVEN,
        f"A1 = {SIZE}; m1 = X*(1.5 + u); w1 = X*(0.4 + 0.5*u); A2 = {SIZE}; "
        f"m2 = m1 + X*(1.3 + 2*u); w2 = X*(0.4 + 0.5*u); A3 = {SIZE}; m3 = m2 + X*(1.3 + 2*u); "
        f"w3 = X*(0.4 + 0.5*u); c = {BASE}"),
    Law("log-normal peak", "A/(x*w)*exp(-(ln(x) - mu)^2/(2*w^2))", POSITIVE,
        f"A = {SIZE}*X; w = 0.2 + 0.5*u; mu = ln(X*(2 + 3*u))"),
    Law("tailed peak", "A*exp(k/2*(2*m + k*w^2 - 2*x))*erfc((m + k*w^2 - x)/(sqrt(2)*w))", EVEN,
        f"A = {SIZE}; k = (0.5 + u)/X; m = X*(2 + 3*u); w = X*(0.3 + 0.5*u)"),
    Law("edge", "A*erf((x - m)/w) + c", OFFSET,
        f"A = {SIGNED}; m = X*(1002 + 6*u); w = X*(0.3 + 2*u); c = {BASE}"),
    Law("dose-response", "low + (high - low)/(1 + (EC50/x)^h)", DECADES,
        "low = Y*u; high = Y*(3 + 2*u); EC50 = X*10^(2*u - 1); h = s*(0.6 + 2*u)"),
    Law("log dose-response", "low + (high - low)/(1 + 10^((pEC - x)*h))", "x = log10(X) + 4*t - 2",
        "low = Y*u; high = Y*(3 + 2*u); pEC = log10(X) + 2*u - 1; h = s*(0.6 + 2*u)"),
    Law("Hill", "V*x^n/(K + x^n)", EVEN, f"V = {SIZE}; n = 1 + 3*u; K = (X*(1 + 4*u))^n"),
    Law("tight binding", "F*(P + x + K - sqrt((P + x + K)^2 - 4*P*x))/(2*P) + c", EVEN,
        f"F = {SIGNED}; P = X*(2 + 3*u); K = X*(0.1 + u); c = {BASE}"),
    Law("substrate inhibition", "V*x/(Km + x + x^2/Ki)", DECADES,
        f"V = {SIZE}; Km = X*10^(u - 1); Ki = X*10^(u + 0.3)"),
    Law("reciprocal saturation", "x/(a + b*x)", EVEN, "b = (1 + u)/Y; a = b*X*(0.5 + 4*u)"),
    Law("absorption and elimination", "D*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", EVEN,
        f"D = {SIZE}; ka = (1 + 2*u)/X; ke = (0.1 + 0.3*u)/X"),
    Law("Arrhenius", "A*exp(-E/(8.314*x))", "x = X*(290 + 80*t)",
        "E = X*(2e4 + 8e4*u); A = Y*exp(E/(8.314*350*X))"),
    Law("conversion", "A*(1 - exp(-k*exp(-E/T)*x))", "x = 10*X*t; T = 330 + 30*sin(1000*t)",
        f"A = {SIZE}; E = 3000 + 5000*u; k = (0.2 + u)*exp(E/330)/X"),
    Law("unfolding", "(a + b*exp(H*(1/Tm - 1/x)))/(1 + exp(H*(1/Tm - 1/x)))", "x = X*(290 + 80*t)",
        "a = Y*u; b = Y*(3 + u); H = X*(2e4 + 4e4*u); Tm = X*(315 + 30*u)"),
    Law("logistic growth", "K*N0/(N0 + (K - N0)*exp(-r*x))", EVEN,
        f"K = {SIZE}; N0 = K*10^(-1 - 1.5*u); r = (0.7 + u)/X"),
    Law("Richards growth", "K/(1 + v*exp(-r*(x - m)))^(1/v)", "x = X*(1990 + 10*t)",
        f"K = {SIZE}; v = 0.4 + 2*u; r = (0.8 + u)/X; m = X*(1993 + 3*u)"),
    Law("Gompertz over a baseline", "c + A*exp(-exp(mu*exp(1)/A*(lag - x) + 1))", EVEN,
        f"A = {SIZE}; c = A*10^(3*u - 1.5); mu = A/X*(0.2 + 0.8*u); lag = X*(1 + 3*u)"),
    Law("Gompertz between levels", "a + (b - a)*exp(-exp(mu*exp(1)/(b - a)*(lag - x) + 1))", EVEN,
        f"a = {SIZE}; b = a*(1 + 10^(2*u - 1)); mu = (b - a)/X*(0.2 + 0.8*u); lag = X*(1 + 3*u)"),
    Law("Zwietering logistic", "c + A/(1 + exp(4*mu/A*(lag - x) + 2))", EVEN,
        f"A = {SIZE}; c = A*10^(3*u - 1.5); mu = A/X*(0.2 + 0.8*u); lag = X*(1 + 3*u)"),
    Law("Baranyi growth",
        "b + ln((exp(mu*lag) + exp(mu*x) - 1)/(exp(mu*x) - 1 + exp(mu*lag + b - a)))", EVEN,
        "a = 2 + 8*u; b = a + 5 + 7*u; mu = (b - a)/X*(0.2 + 0.3*u); lag = X*(1 + 2*u)"),
    Law("oral dose by clearance", "ka/(V*ka - Cl)*(exp(-Cl/V*x) - exp(-ka*x))", EVEN,
        "ka = (1 + 2*u)/X; V = (1 + u)/Y; Cl = V*(0.1 + 0.3*u)/X"),
    Law("driven oscillator", "A/sqrt((w0^2 - x^2)^2 + (g*x)^2)", POSITIVE,
        f"A = {SIZE}*X^2; w0 = X*(3 + 5*u); g = X*(0.2 + u)"),
    Law("damped oscillation", "A*exp(-x/tau)*sin(w*x + phi) + c", EVEN,
        f"A = {SIZE}; tau = X*(2 + 8*u); w = (1.5 + 8*u)/X; phi = 6*u - 3; c = {BASE}"),
    Law("two tones", "A1*sin(2*pi*x/P1 + p1) + A2*sin(2*pi*x/P2 + p2)", "x = X*(100 + 10*t)",
        f"A1 = {SIZE}; P1 = X*(2 + 3*u); p1 = 6*u - 3; A2 = {SIZE}; P2 = X*(0.8 + 0.8*u); "
        "p2 = 6*u - 3"),
    Law("detuned Rabi", "A*W^2/(W^2 + (x - m)^2)*sin(sqrt(W^2 + (x - m)^2)*T/2)^2", EVEN,
        f"A = {SIZE}; W = X*(0.6 + 0.8*u); m = X*(4 + 2*u); T = (2.5 + u)/W"),
    Law("chirp", "A*sin(a*x + b*x^2 + phi)", EVEN,
        f"A = {SIZE}; a = (1 + 2*u)/X; b = (0.05 + 0.15*u)/X^2; phi = 6*u - 3"),
    Law("power law", "A*x^b + c", POSITIVE, f"b = s*(0.4 + 1.5*u); A = {SIGNED}/X^b; c = {BASE}"),
    Law("critical exponent", "A*(1 - x/Tc)^beta", POSITIVE,
        f"A = {SIZE}; Tc = X*(10.25 + u); beta = 0.2 + 0.4*u"),
    Law("Planck", "A/(x^5*(exp(0.014388/(x*T)) - 1))", "x = X*(1 + 10*t)",
        f"A = {SIZE}*X^5; T = 0.014388/(X*(10 + 15*u))"),
    Law("Vogel-Fulcher", "A*exp(B/(x - T0))", "x = X*(250 + 150*t)",
        f"A = {SIZE}; B = X*(200 + 300*u); T0 = X*(100 + 60*u)"),
    Law("Morse potential", "D*(1 - exp(-a*(x - r)))^2 + c", "x = X*(2 + 8*t)",
        f"D = {SIZE}; a = (0.5 + 0.4*u)/X; r = X*(2.8 + 0.6*u); c = {BASE}"),
    Law("diode", "n*ln(x/Is + 1) + R*x", DECADES,
        "n = Y*(1 + u); Is = X*10^(-1 - 2*u); R = 0.1*u*Y/X"),
)  # fmt: skip
